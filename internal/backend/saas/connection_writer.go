package saas

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
	"github.com/reconciler/reconciler/internal/model/target"
)

// connectionWriter writes connection Secrets. If user is set, it impersonates that user.
type connectionWriter struct {
	connections
	clusters Clusters
	user     string
	confirm  func(context.Context) error
	locks    *memo.Map[object.Key, *sync.Mutex]
}

// lock keeps the other objects that fill a Secret from writing it.
func (w connectionWriter) lock(secret object.Ref) (unlock func()) {
	mu := w.locks.Get(secret.Key, func() *sync.Mutex { return &sync.Mutex{} })
	mu.Lock()
	return mu.Unlock
}

// sync writes an object's connection Secret, and leaves the previous Secret if the name has changed.
func (w connectionWriter) sync(ctx context.Context, t *task, before *storedState) error {
	c := t.spec.Connection
	if t.spec.Paused() {
		return nil
	}
	if c != nil {
		if err := w.fill(ctx, t.stored); err != nil {
			return fmt.Errorf("write %s: %w", c.Secret.Key, err)
		}
	}
	if was := before.spec.Connection; was != nil && (c == nil || was.Secret.Key != c.Secret.Key) {
		defer w.lock(was.Secret)()
		return w.leave(ctx, before)
	}
	return nil
}

// fill writes an object's keys. A shared Secret is created only once it is whole, so that no workload starts with half of it.
func (w connectionWriter) fill(ctx context.Context, stored *storedState) error {
	to := stored.spec.Connection
	defer w.lock(to.Secret)()
	live, err := w.clusters.Get(ctx, to.Secret)
	if err != nil {
		return err
	}
	peers, complete, err := w.peers(ctx, stored.key, to, live)
	if err != nil {
		return err
	}
	isNew := live == nil || isRetyped(live, to)
	if isNew && !complete {
		return nil
	}
	return w.write(ctx, to, append(peers, stored), live)
}

// leave takes an object's keys out of its connection Secret, and deletes the Secret if no other object fills it. The caller must hold the lock.
func (w connectionWriter) leave(ctx context.Context, stored *storedState) error {
	to, key := stored.spec.Connection, object.KeyOf(stored.Manifest)
	key.Cluster = to.Secret.Cluster
	live, err := w.clusters.Get(ctx, to.Secret)
	if !slices.Contains(writersOf(to.Secret, live), key) {
		return err
	}
	peers, _, err := w.peers(ctx, key, to, live)
	if err != nil {
		return err
	} else if len(peers) > 0 {
		return w.write(ctx, peers[len(peers)-1].spec.Connection, peers, live)
	}
	return w.delete(ctx, to.Secret, live)
}

func (w connectionWriter) delete(ctx context.Context, ref object.Ref, live *unstructured.Unstructured) error {
	return w.clusters.Delete(ctx, target.Deletion{Site: ref.Site(), Live: live, As: w.user, Propagation: "background"})
}

// compose returns a Secret with the keys of some objects, and how many keys those are.
func compose(to *saasapi.Connection, writers []*storedState) (secret *unstructured.Unstructured, keys int, _ error) {
	encoded, names := map[string]any{}, []string{}
	for _, writer := range writers {
		data, _, err := connectionData(writer.spec, writer.Outputs)
		if err != nil {
			return nil, 0, err
		}
		for key, value := range data {
			encoded[key] = base64.StdEncoding.EncodeToString([]byte(value))
		}
		names = append(names, writerName(writer.key))
	}
	secret, keys = to.Secret.Stub(), len(encoded)
	secret.Object["data"] = encoded
	if to.Type != "" {
		secret.Object["type"] = string(to.Type)
	}
	for _, key := range saasapi.RequiredKeys(to.Type) {
		if encoded[key] == nil { // its writer is being deleted
			encoded[key] = ""
		}
	}
	first := slices.MinFunc(writers, func(a, b *storedState) int { return a.key.Compare(b.key) })
	object.Track(secret, object.OwnerOf(first.Manifest), to.Secret.Namespace)
	object.Annotate(secret, saasapi.WrittenForAnnotation, strings.Join(slices.Sorted(slices.Values(names)), ","))
	// If the application is handed back to Argo CD, Argo CD must not prune the Secret.
	object.Annotate(secret, "argocd.argoproj.io/sync-options", "Prune=false")
	return secret, keys, nil
}

func (w connectionWriter) write(ctx context.Context, to *saasapi.Connection, writers []*storedState, live *unstructured.Unstructured) error {
	secret, keys, err := compose(to, writers)
	if err != nil || (live == nil && keys == 0) {
		return err
	}
	if live != nil && isRetyped(live, to) { // a Secret's type cannot be changed
		if err := w.delete(ctx, to.Secret, live); err != nil {
			return err
		}
		live = nil
	}
	fence := &target.Fence{Live: live, Confirm: w.confirm}
	if err := w.clusters.Apply(ctx, target.Write{Site: to.Secret.Site(), Desired: secret, As: w.user, Fence: fence}); err != nil {
		return err
	}
	if live == nil || !slices.ContainsFunc(live.GetOwnerReferences(), ofTerranetes) {
		return nil
	}
	// Remove Terranetes' owner reference. Otherwise, deleting the old Terranetes Configuration would garbage-collect the Secret.
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": slices.DeleteFunc(live.GetOwnerReferences(), ofTerranetes)}})
	return w.clusters.Patch(ctx, target.Patch{Ref: to.Secret, As: w.user, Content: patch})
}
