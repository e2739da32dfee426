package diff

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// shopSubject is the application "shop" in an otherwise empty fleet.
func shopSubject() *subject {
	f := &fleet.Fleet{Identity: "platform", Root: &fleet.App{Application: &api.Application{}}}
	return &subject{
		name: "shop", app: &fleet.App{Name: "shop", Application: &api.Application{}, Project: &fleet.Project{}}, record: &state.Record{}, lifecycle: Declared,
		fleet: f, index: &fleetIndex{fleet: f}, options: &Options{},
	}
}

func configMapStep(action Action, name string, wave int, h *hold.Hold) Step {
	ref := object.Ref{Key: object.Key{Kind: "ConfigMap", Namespace: "shop", Name: name}, Version: "v1"}
	live := ref.Stub()
	live.SetUID(types.UID(name))
	return Step{Action: action, Ref: ref, Stage: Stage{Sync, wave}, Live: live, Hold: h}
}

func heldNames(steps []Step) string {
	var names []string
	for _, s := range steps {
		if s.Hold != nil {
			names = append(names, s.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestGuardPolicyLimits(t *testing.T) {
	for _, c := range []struct {
		name      string
		policy    guardPolicy
		deletions int
		pending   state.Pending
		want      string
	}{
		{"at maxObjects", guardPolicy{{}}, 10, state.Pending{Objects: 10, Applications: 1}, ""},
		{"at maxPercent", guardPolicy{{}}, 11, state.Pending{Objects: 22, Applications: 1}, ""},
		{"over both", guardPolicy{{}}, 11, state.Pending{Objects: 21, Applications: 1}, "11 of the application's 21 objects would be deleted"},
		{"at maxApplications", guardPolicy{{}}, 1, state.Pending{Objects: 9, Applications: 5}, ""},
		{"over maxApplications", guardPolicy{{}}, 1, state.Pending{Objects: 9, Applications: 6}, "objects of 6 applications would be deleted"},
		{"the strictest wins", guardPolicy{{}, api.DeletionGuard{MaxObjects: new(1)}}, 2, state.Pending{Objects: 3}, "2 of the application's 3 objects would be deleted"},
	} {
		if got := c.policy.exceeded(c.deletions, c.pending); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHoldLaterStages(t *testing.T) {
	approval := hold.New(hold.Approval, "risky")
	for _, c := range []struct {
		name      string
		first     Step
		isRemoval bool
		want      string
	}{
		{"nothing held", configMapStep(Update, "first", 0, nil), false, ""},
		{"a held write", configMapStep(Update, "first", 0, approval), false, "first write deletion"},
		{"a held deletion", configMapStep(Delete, "first", 0, approval), false, "first deletion"},
		{"a held deletion in a removal", configMapStep(Delete, "first", 0, approval), true, "first write deletion"},
	} {
		steps := []Step{c.first, configMapStep(Create, "beside", 0, nil), configMapStep(Create, "write", 1, nil), configMapStep(Delete, "deletion", 1, nil)}
		holdLaterStages(steps, c.isRemoval)
		if got := heldNames(steps); got != c.want {
			t.Errorf("%s: held %q, want %q", c.name, got, c.want)
		}
	}
}

func TestApproval(t *testing.T) {
	held := func() []Step { return []Step{configMapStep(Delete, "a", 0, hold.New(hold.Approval, "risky"))} }
	digest := approver{shopSubject()}.approve(held()).digest
	for _, c := range []struct {
		name  string
		setup func(*subject, []Step)
		want  string
	}{
		{"not approved", func(*subject, []Step) {}, "a"},
		{"by flag", func(s *subject, _ []Step) { s.options.Approved = []string{digest} }, ""},
		{"in an interrupted operation", func(s *subject, _ []Step) { s.record.Operation = &state.Operation{Approved: []types.UID{"a"}} }, ""},
		{"recreated since", func(s *subject, steps []Step) {
			s.options.Approved = []string{digest}
			steps[0].Live.SetUID("new")
		}, "a"},
	} {
		s, steps := shopSubject(), held()
		c.setup(s, steps)
		approver{s}.approve(steps)
		if got := heldNames(steps); got != c.want {
			t.Errorf("%s: held %q, want %q", c.name, got, c.want)
		}
	}
}

type brokenStore struct{ Records }

func (brokenStore) Get(context.Context, object.Owner) (*state.Record, error) {
	return nil, errors.New("timeout")
}
func (brokenStore) Index(context.Context) (*state.Index, error) { return nil, errors.New("timeout") }
func (brokenStore) Root(context.Context, string) (*state.Root, error) {
	return nil, errors.New("timeout")
}

func TestAFailedRecordReadVoidsThePlan(t *testing.T) {
	for name, read := range map[string]func(*recordReader){
		"one record": func(r *recordReader) { r.get(t.Context(), "cart").Suspended(time.Time{}) },
		"the index":  func(r *recordReader) { r.stored(t.Context()) },
		"the root":   func(r *recordReader) { r.ownRoot(t.Context()).Run(object.Key{}) },
	} {
		var findings finding.List
		read(&recordReader{store: brokenStore{}, index: shopSubject().index, report: reporter{"shop", &findings}})
		if !findings.Failed() {
			t.Errorf("%s: no error was reported", name)
		}
	}
}
