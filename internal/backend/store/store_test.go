package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/generated"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

func app(name string) object.Owner { return object.Owner{Root: "fleet", App: name} }

func nextTurn(r *state.Record) error {
	r.Turn++
	return nil
}

// incompressible returns text that gzip shrinks by no more than 3/8.
func incompressible(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func rendered(value string) []object.Object {
	content := map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "c"}, "data": map[string]any{"k": value}}
	return []object.Object{object.New(content, object.Position{})}
}

// recordSync stores a render and makes it the only one that the record needs.
func recordSync(t *testing.T, s *Store, owner object.Owner, digest, value string) error {
	packs, err := s.SaveRender(t.Context(), owner, digest, rendered(value))
	if err != nil {
		return err
	}
	_, err = s.Update(t.Context(), owner, func(r *state.Record) error {
		r.Render, r.Synced.Digest, r.DeletionHooks = digest, digest, true
		r.SetPacks(digest, packs)
		return nil
	})
	return err
}

func wantLastRender(t *testing.T, s *Store, owner object.Owner, value string) {
	t.Helper()
	got := must(s.LastRender(t.Context(), owner))(t)
	if len(got) != 1 || !cmp.Equal(got[0].Object, rendered(value)[0].Object) {
		t.Errorf("the last render of %s has %d objects, and is not the one that was saved", owner.App, len(got))
	}
}

func wantCount(t *testing.T, c *memoryCluster, kind string, want int) {
	t.Helper()
	if got := len(c.stored(kind)); got != want {
		t.Errorf("%d objects of kind %s are stored, want %d", got, kind, want)
	}
}

func TestUpdateCreatesTheNamespaceAndTheRecord(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s := NewStore(c, testNamespace)
		if must(s.Get(t.Context(), app("shop")))(t).Exists() {
			t.Error("a record exists before any write")
		}
		must(s.Update(t.Context(), app("shop"), nextTurn))(t)
		must(s.Update(t.Context(), app("blog"), nextTurn))(t)
		must(s.UpdateRoot(t.Context(), "fleet", func(*state.Root) error { return nil }))(t)

		want := []*state.Record{{Root: "fleet", Name: "blog", Turn: 1}, {Root: "fleet", Name: "shop", Turn: 1}}
		if diff := cmp.Diff(want, must(NewStore(c, testNamespace).All(t.Context()))(t)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestUpdateWritesNothingIfTheChangeIsEmptyOrFails(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s := NewStore(c, testNamespace)
		must(s.Update(t.Context(), app("shop"), nextTurn))(t)
		before := c.writeCount()

		must(s.Update(t.Context(), app("shop"), func(*state.Record) error { return nil }))(t)
		refusal := errors.New("refused")
		if _, err := s.Update(t.Context(), app("shop"), func(r *state.Record) error { return errors.Join(nextTurn(r), refusal) }); !errors.Is(err, refusal) {
			t.Errorf("got %v, want the change's error", err)
		}
		if turn := must(s.Get(t.Context(), app("shop")))(t).Turn; turn != 1 || c.writeCount() != before {
			t.Errorf("turn %d after %d writes, want 1 after none", turn, c.writeCount()-before)
		}
	})
}

func TestUpdateRetriesOnTheOtherWritersRecord(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s, other := NewStore(c, testNamespace), NewStore(c, testNamespace)
		var seen []int
		after := must(s.Update(t.Context(), app("shop"), func(r *state.Record) error {
			seen = append(seen, r.Turn)
			if len(seen) <= 2 { // races first with the creation, and then with an update
				must(other.Update(t.Context(), app("shop"), nextTurn))(t)
			}
			return nextTurn(r)
		}))(t)
		if !slices.Equal(seen, []int{0, 1, 2}) || after.Turn != 3 {
			t.Errorf("the change saw turns %v, and left %d", seen, after.Turn)
		}
	})
}

func TestARecordDeletedMeanwhileIsWrittenAnewWithNoRightToNamespaces(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s := NewStore(c, testNamespace)
		must(s.Update(t.Context(), app("shop"), nextTurn))(t)
		c.fail("", "Namespace")

		var seen []int
		after := must(s.Update(t.Context(), app("shop"), func(r *state.Record) error {
			seen = append(seen, r.Turn)
			if len(seen) == 1 {
				check(t, c.Remove(t.Context(), c.stored("ConfigMap")[0]))
			}
			return nextTurn(r)
		}))(t)
		if !slices.Equal(seen, []int{1, 0}) || after.Turn != 1 {
			t.Errorf("the change saw turns %v, and left %d", seen, after.Turn)
		}
	})
}

func TestConcurrentUpdatesAreAllKept(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		stores := []*Store{NewStore(c, testNamespace), NewStore(c, testNamespace)}
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() {
				if _, err := stores[i%2].Update(t.Context(), app("shop"), nextTurn); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if turn := must(stores[0].Get(t.Context(), app("shop")))(t).Turn; turn != 20 {
			t.Errorf("%d of 20 updates were kept", turn)
		}
	})
}

func TestAnUnreadableRecordIsNeverTakenForAbsent(t *testing.T) {
	for want, spoil := range map[string]func(*testing.T, *memoryCluster){
		errOutage.Error():    func(_ *testing.T, c *memoryCluster) { c.fail(http.MethodGet, "ConfigMap") },
		"is damaged":         overwriteRecord("record", "{"),
		"upgrade reconciler": overwriteRecord("format", "99"),
	} {
		withCluster(t, func(t *testing.T, c *memoryCluster) {
			s := NewStore(c, testNamespace)
			must(s.Update(t.Context(), app("shop"), nextTurn))(t)
			spoil(t, c)
			before := c.writeCount()
			_, getErr := s.Get(t.Context(), app("shop"))
			_, allErr := s.All(t.Context())
			_, updateErr := s.Update(t.Context(), app("shop"), nextTurn)
			for i, err := range []error{getErr, allErr, updateErr, s.Forget(t.Context(), app("shop"))} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("call %d: got %v, want %q", i, err, want)
				}
			}
			if c.writeCount() != before {
				t.Errorf("%s: the record was overwritten", want)
			}
		})
	}
}

func overwriteRecord(key, value string) func(*testing.T, *memoryCluster) {
	return func(t *testing.T, c *memoryCluster) {
		u := c.stored("ConfigMap")[0]
		check(t, unstructured.SetNestedField(u.Object, value, "data", key))
		check(t, c.Save(t.Context(), u))
	}
}

func TestARecordLargerThanAConfigMapIsStored(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		for _, message := range []string{strings.Repeat("x", 2<<20), "small again"} {
			must(NewStore(c, testNamespace).Update(t.Context(), app("shop"), func(r *state.Record) error {
				r.Status.Error = message
				return nil
			}))(t)
			if got := must(NewStore(c, testNamespace).Get(t.Context(), app("shop")))(t).Status.Error; got != message {
				t.Errorf("read %d bytes of %d", len(got), len(message))
			}
		}
	})
}

func TestALargeRenderSpansSecretsAndGoesWhenReplaced(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s, large := NewStore(c, testNamespace), incompressible(2_000_000)
		check(t, recordSync(t, s, app("shop"), "large", large))
		wantLastRender(t, s, app("shop"), large)
		wantCount(t, c, "Secret", 2)

		check(t, c.Remove(t.Context(), c.stored("Secret")[0]))
		if _, err := s.Render(t.Context(), app("shop"), "large"); err == nil {
			t.Error("a render with a missing part was read")
		}

		check(t, recordSync(t, s, app("shop"), "small", "small"))
		wantLastRender(t, s, app("shop"), "small")
		wantCount(t, c, "Secret", 1)
	})
}

func TestASharedPackGoesWithItsLastApplication(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s := NewStore(c, testNamespace)
		check(t, recordSync(t, s, app("first"), "v1", "first"))
		sleep(0)
		var syncs sync.WaitGroup
		for _, name := range []string{"shop", "blog"} { // both arrive while the packer pauses after the first write
			syncs.Go(func() {
				if err := recordSync(t, s, app(name), "v1", name); err != nil {
					t.Error(err)
				}
			})
		}
		syncs.Wait()
		check(t, s.Forget(t.Context(), app("first")))
		wantCount(t, c, "Secret", 1)

		check(t, s.Forget(t.Context(), app("shop")))
		wantLastRender(t, s, app("blog"), "blog")
		check(t, s.Forget(t.Context(), app("blog")))
		wantCount(t, c, "Secret", 0)
	})
}

func declareWithSecret(r *state.Record) error {
	r.Set = "shops"
	return json.Unmarshal([]byte(`{"spec": {"source": {"helm": {"values": "password: hunter2"}}}}`), &r.Application)
}

func TestAGeneratedApplicationsSettingsAreKeptInASecret(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s := NewStore(c, testNamespace)
		record := must(s.Update(t.Context(), app("shop"), declareWithSecret))(t)
		if stored := fmt.Sprint(c.stored("ConfigMap")[0].Object); strings.Contains(stored, "hunter2") {
			t.Errorf("the ConfigMap shows the password: %s", stored)
		}
		declared := must(s.Application(t.Context(), record))(t)
		if text := must(json.Marshal(declared))(t); !strings.Contains(string(text), "hunter2") {
			t.Errorf("the settings were lost: %s", text)
		}
	})
}

func TestForgetRemovesEverythingOfAnApplication(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s, shop := NewStore(c, testNamespace), app("shop")
		check(t, recordSync(t, s, shop, "v1", "one"))
		must(s.SaveRender(t.Context(), shop, "unrecorded", rendered("two")))(t) // as after a kill before the record's update
		must(s.Update(t.Context(), shop, declareWithSecret))(t)
		check(t, s.SaveLedgers(t.Context(), shop, nil, generated.Ledgers{"chart": {Epoch: "1"}}))
		check(t, errors.Join(s.Witness(t.Context(), shop), s.Witness(t.Context(), app("blog"))))
		wantCount(t, c, "Secret", 4)

		restore := c.fail(http.MethodPatch, "Secret")
		if err := s.Forget(t.Context(), shop); !errors.Is(err, errOutage) {
			t.Errorf("got %v, want the outage", err)
		}
		if r := must(s.Get(t.Context(), shop))(t); !r.Exists() || r.DeletionHooks {
			t.Errorf("after a failure, want a record without deletion hooks, got %+v", r)
		}

		restore()
		check(t, s.Forget(t.Context(), shop))
		wantCount(t, c, "Secret", 0)
		wantCount(t, c, "ConfigMap", 0)
		if must(s.Witnessed(t.Context(), shop))(t) || !must(s.Witnessed(t.Context(), app("blog")))(t) {
			t.Error("want a witness of blog alone")
		}
	})
}

func TestAFailedWitnessIsTriedAgain(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s := NewStore(c, testNamespace)
		restore := c.fail(http.MethodPost, "ConfigMap")
		if err := s.Witness(t.Context(), app("shop")); !errors.Is(err, errOutage) {
			t.Errorf("got %v, want the outage", err)
		}
		restore()
		check(t, s.Witness(t.Context(), app("shop")))
		if !must(s.Witnessed(t.Context(), app("shop")))(t) {
			t.Error("the second attempt wrote no witness")
		}
	})
}

func TestSaveLedgersRefusesAStaleBase(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s, first := NewStore(c, testNamespace), generated.Ledgers{"chart": {Epoch: "1"}}
		check(t, s.SaveLedgers(t.Context(), app("shop"), nil, first))
		if err := s.SaveLedgers(t.Context(), app("shop"), nil, generated.Ledgers{"chart": {Epoch: "2"}}); !errors.Is(err, target.ErrChanged) {
			t.Errorf("got %v, want ErrChanged", err)
		}
		if diff := cmp.Diff(first, must(s.Ledgers(t.Context(), app("shop")))(t)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestSaaSStateKeepsTwoVersionsAndRefusesStaleWrites(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		secrets := NewStore(c, testNamespace).SecretStore(must(ParseKeys(strings.Repeat("k", 32)))(t))
		key, large := object.Key{Kind: "Resource", Namespace: "shop", Name: "db"}, incompressible(1_000_000)
		write := func(content, over string) (string, error) {
			return secrets.Write(t.Context(), WriteRequest{Key: key, Owner: app("shop"), Content: []byte(content), Replaces: over, KeepPrevious: true})
		}
		first := must(write(large, ""))(t)
		must(write("second", first))(t)
		if _, err := write("stale", first); !errors.Is(err, target.ErrChanged) {
			t.Errorf("got %v, want ErrChanged", err)
		}
		for age, want := range map[Age]string{Current: "second", Previous: large} {
			if got, _, err := secrets.Read(t.Context(), key, age); err != nil || string(got) != want {
				t.Errorf("%s: read %d bytes of %d, and %v", age, len(got), len(want), err)
			}
		}
		wantCount(t, c, "Secret", 2)
		check(t, secrets.Remove(t.Context(), key))
		wantCount(t, c, "Secret", 0)
	})
}

// A changed name would make an upgraded process lose the state that an earlier release stored.
func TestStoredNamesAreStable(t *testing.T) {
	withCluster(t, func(t *testing.T, c *memoryCluster) {
		s := NewStore(c, testNamespace)
		must(s.Update(t.Context(), app("Shop.EU"), declareWithSecret))(t)
		must(s.Auth.SigningKey(t.Context(), "fleet"))(t)
		must(s.SecretStore(nil).Write(t.Context(), WriteRequest{Key: object.Key{Kind: "Resource", Namespace: "shop", Name: "db"}}))(t)
		check(t, s.Auth.UpdateAccount(t.Context(), "fleet", "ada", func(*Account) error { return nil }))
		check(t, s.Notifications.Save(t.Context(), "fleet", "slack", nil))
		check(t, s.Witness(t.Context(), app("shop")))
		check(t, s.NewLease("writer").JoinGroup(t.Context(), "shop"))

		var got []string
		for key, u := range c.objects {
			if key.Kind == "Lease" { // its name is random
				key.Name = object.Label(u, "reconciler.dev/replica-of")
			}
			got = append(got, key.Name)
		}
		slices.Sort(got)
		want := []string{
			"8d9001d32c6a703d95921a77",
			"account-fdee430d40bd57deeac186cd9790033d-fle-959a2e593b817e6d",
			"app-shop-eu-da4b8f65b03b51aa",
			"key-fleet-959a2e593b817e6d",
			"reconciler-witness-98c9e65b72c98209",
			"saas-shop-db-d35d56089be5d896",
			"settings-shop-eu-da4b8f65b03b51aa",
			"state",
			"told-slack-fleet-959a2e593b817e6d",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}
