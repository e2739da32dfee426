package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// writer writes objects, and puts each result into the watch cache so that the next read sees it.
type writer struct {
	api     *apiClient
	cache   *watchCache
	reader  *reader
	mergers *mergerCache
	writes  atomic.Int64 // counts writes to applications' objects, not to state
}

// request is one write, or the dry run of one.
type request func(context.Context, dynamic.ResourceInterface) (*unstructured.Unstructured, error)

func dryRun(dry bool) []string {
	if dry {
		return []string{metav1.DryRunAll}
	}
	return nil
}

func applyRequest(u *unstructured.Unstructured, dry bool) request {
	return func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return client.Apply(ctx, u.GetName(), u, metav1.ApplyOptions{FieldManager: target.Manager, Force: true, DryRun: dryRun(dry)})
	}
}

func createRequest(u *unstructured.Unstructured, dry bool) request {
	return func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return client.Create(ctx, u, metav1.CreateOptions{FieldManager: target.Manager, DryRun: dryRun(dry)})
	}
}

func updateRequest(u *unstructured.Unstructured, dry bool) request {
	return func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return client.Update(ctx, u, metav1.UpdateOptions{FieldManager: target.Manager, DryRun: dryRun(dry)})
	}
}

func deleteRequest(u *unstructured.Unstructured, options metav1.DeleteOptions) request {
	return func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return nil, client.Delete(ctx, u.GetName(), options)
	}
}

// patchMetadataRequest sets one metadata field. It fails with a conflict if live is out of date.
func patchMetadataRequest[T any](live *unstructured.Unstructured, field string, value T) request {
	return func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": live.GetResourceVersion(), field: value}})
		if err != nil {
			return nil, err
		}
		return client.Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: target.Manager})
	}
}

// write sends a request that changes u, and caches the result. A conflict becomes target.ErrChanged.
func (wr *writer) write(ctx context.Context, u *unstructured.Unstructured, user string, send request) error {
	result, err := wr.api.send(ctx, u, user, send)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		// Refresh the cache, so that a retry starts from the newer version.
		_, fetchErr := wr.reader.Fetch(ctx, object.RefOf(u))
		return errors.Join(fmt.Errorf("%w: %w", target.ErrChanged, err), fetchErr)
	}
	if err != nil || result == nil {
		return err
	}
	r, err := wr.api.discovery.find(ctx, u.GroupVersionKind())
	if err == nil {
		wr.cache.observe(r, result)
	}
	return err
}

// Apply writes the desired object by server-side apply, after taking ownership of the fields in w.Claim.
func (wr *writer) Apply(ctx context.Context, w target.Write) error {
	ctx = withGate(ctx, w.Gate)
	if !w.Claim.IsEmpty() {
		if err := retry.OnError(conflictBackoff(), isChanged, func() error { return wr.claimFields(ctx, w) }); err != nil {
			return err
		}
	}
	wr.writes.Add(1)
	write := func(send request) error {
		return wr.write(ctx, w.Desired, w.As, func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
			result, err := send(ctx, client)
			if err == nil && w.Written != nil {
				w.Written(result)
			}
			return result, err
		})
	}
	apply := func(u *unstructured.Unstructured) error {
		once := func() error {
			if w.IfAbsent {
				return write(createRequest(u, false))
			}
			return applyLeniently(ctx, wr.mergers, u, false, write)
		}
		if u.GetResourceVersion() != "" {
			return once()
		}
		// Without a resource version, a conflict is on another object, usually a ResourceQuota.
		return retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, once)
	}
	err := wr.applyFenced(ctx, w, apply)
	if w.IfAbsent && apierrors.IsAlreadyExists(err) {
		return nil
	}
	if apierrors.IsNotFound(err) || errors.Is(err, target.ErrUnknownKind) {
		return missingError{err}
	}
	return withoutSecrets(err, w.Desired)
}

// Patch sends merge patches under a separate field manager, so that the next sync does not undo them.
func (wr *writer) Patch(ctx context.Context, p target.Patch) error {
	send := func(patch []byte, subresources ...string) error {
		return wr.write(ctx, p.Ref.Stub(), p.As, func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
			return client.Patch(ctx, p.Ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: target.Manager + "-action"}, subresources...)
		})
	}
	if p.Content != nil {
		if err := send(p.Content); err != nil {
			return err
		}
	}
	if p.Status == nil {
		return nil
	}
	if err := send(p.Status, "status"); !apierrors.IsNotFound(err) {
		return err
	}
	return send(p.Status) // the kind has no status subresource
}

// missingError makes an error match target.ErrMissing without changing its message.
type missingError struct{ error }

func (m missingError) Unwrap() []error { return []error{m.error, target.ErrMissing} }

func isChanged(err error) bool { return errors.Is(err, target.ErrChanged) }

// Delete starts an object's deletion. It fails with target.ErrChanged unless d.Live is still the current version.
func (wr *writer) Delete(ctx context.Context, d target.Deletion) error {
	wr.writes.Add(1)
	options := metav1.DeleteOptions{
		PropagationPolicy: new(propagation(d, wr.api.scheme)),
		Preconditions:     &metav1.Preconditions{UID: new(d.Live.GetUID()), ResourceVersion: new(d.Live.GetResourceVersion())},
	}
	err := wr.write(withGate(ctx, d.Gate), d.Live, d.As, deleteRequest(d.Live, options))
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) { // a 404 for the API path means that the object may still be stored
		return nil
	}
	return err
}

// propagation returns a deletion's propagation policy. The default is foreground, except for kinds that
// own no other objects, such as ConfigMap. Those use background, to avoid waiting for the garbage collector.
func propagation(d target.Deletion, scheme *runtime.Scheme) metav1.DeletionPropagation {
	gvk := d.Live.GroupVersionKind()
	mayOwn := gvk.Group == "apps" || gvk.Group == "batch" || gvk.Kind == "ReplicationController" || !scheme.Recognizes(gvk)
	switch {
	case d.Propagation == "orphan":
		return metav1.DeletePropagationOrphan
	case d.Propagation == "background" || (d.Propagation == "" && !mayOwn):
		return metav1.DeletePropagationBackground
	}
	return metav1.DeletePropagationForeground
}

// RemoveFinalizer removes a finalizer from an object. A missing object or finalizer is not an error.
func (wr *writer) RemoveFinalizer(ctx context.Context, ref object.Ref, finalizer, user string) error {
	return retry.OnError(conflictBackoff(), isChanged, func() error {
		live, err := wr.reader.Get(ctx, ref)
		if live == nil || !slices.Contains(live.GetFinalizers(), finalizer) {
			return err
		}
		rest := slices.DeleteFunc(live.GetFinalizers(), func(f string) bool { return f == finalizer })
		wr.writes.Add(1)
		return ignoreNotFound(wr.write(ctx, live, user, patchMetadataRequest(live, "finalizers", rest)))
	})
}

// withoutSecrets masks any values of the given Secrets that the API server quoted in an error.
func withoutSecrets(err error, secrets ...*unstructured.Unstructured) error {
	var values []string
	for _, u := range secrets {
		values = append(values, object.SecretValues(u)...)
	}
	if err == nil || len(values) == 0 {
		return err
	}
	if scrubbed := object.Scrub(err.Error(), values); scrubbed != err.Error() {
		return errors.New(scrubbed)
	}
	return err
}

// Save writes an object that holds the reconciler's own state. It creates u if u has no resource version,
// and otherwise updates that version. It fails with target.ErrChanged if another writer was first.
func (wr *writer) Save(ctx context.Context, u *unstructured.Unstructured) error {
	send := createRequest(u, false)
	if u.GetResourceVersion() != "" {
		// One empty entry makes the API server stop tracking who owns each field, which saves it work on every later write.
		u.SetManagedFields([]metav1.ManagedFieldsEntry{{}})
		send = updateRequest(u, false)
	}
	err := wr.write(ctx, u, "", send)
	switch {
	case !apierrors.IsNotFound(err):
		return err
	case u.GetResourceVersion() == "":
		return missingError{err}
	}
	wr.evict(ctx, u)
	return fmt.Errorf("%w: %w", target.ErrChanged, err)
}

// Remove deletes an object that holds the reconciler's own state, and evicts it from the cache at once.
func (wr *writer) Remove(ctx context.Context, u *unstructured.Unstructured) error {
	err := wr.write(ctx, u, "", deleteRequest(u, metav1.DeleteOptions{}))
	if ignoreNotFound(err) != nil {
		return err
	}
	wr.evict(ctx, u)
	return nil
}

func (wr *writer) evict(ctx context.Context, u *unstructured.Unstructured) {
	if r, err := wr.api.discovery.find(ctx, u.GroupVersionKind()); err == nil {
		if w := wr.cache.existingWatch(r, object.KeyOf(u)); w != nil {
			w.put(nameOf(u), nil, u.GetResourceVersion(), nil)
		}
	}
}

// claimFields patches the live object's managedFields with the ownership changes in w.Claim. It runs before the apply.
func (wr *writer) claimFields(ctx context.Context, w target.Write) error {
	live, err := wr.reader.Get(ctx, object.RefOf(w.Desired))
	if live == nil {
		return err
	}
	m, err := wr.mergers.get(ctx, w.Desired.GroupVersionKind(), false)
	if err != nil {
		return err
	}
	claimed, _ := repairVersions(ctx, wr.api, live)
	claimed, _ = m.inherit(claimed, w.Claim.Predecessors)
	if w.Claim.Replicas {
		claimed = giveUpReplicas(claimed)
	}
	if w.Claim.Leftovers {
		claimed = takeOver(claimed, m.leftovers(claimed, w.Desired))
	}
	clashes := slices.DeleteFunc(m.undeclared(live, w.Desired), func(e undeclaredField) bool { return !slices.Contains(w.Claim.Clashes, e.String()) })
	wr.writes.Add(1)
	return wr.write(ctx, live, w.As, patchMetadataRequest(live, "managedFields", claim(claimed, clashes).GetManagedFields()))
}
