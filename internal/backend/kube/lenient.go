package kube

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// irregular is an object that `kubectl apply` accepts but server-side apply rejects.
// It has an unknown field, or two list items with the same key, such as two env entries with one name.
type irregular struct {
	merger *merger
	root   schemaNode
	// declared is the object without its unknown fields. unique is declared without duplicate list items (the last one wins).
	declared, unique *unstructured.Unstructured
}

// asIrregular returns u as an irregular. It returns nil if u has no unknown fields or duplicate list items, or if its schema is unknown.
func (m *merger) asIrregular(u *unstructured.Unstructured) *irregular {
	blank, err := m.types.ObjectToTyped(object.RefOf(u).Stub())
	if err != nil || !m.schemaKnown {
		return nil
	}
	root := schemaNode{blank.Schema(), blank.TypeRef()}
	clean := func(unique bool) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: root.clean(u.Object, unique).(map[string]any)}
	}
	if unique := clean(true); !reflect.DeepEqual(unique.Object, u.Object) {
		return &irregular{m, root, clean(false), unique}
	}
	return nil
}

// restore takes the result of applying o.unique, and returns it with the duplicate list items put back.
func (o *irregular) restore(merged *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return o.merger.withDefaults(&unstructured.Unstructured{Object: o.root.withRepeats(merged.Object, o.declared.Object).(map[string]any)})
}

// applyLeniently sends a server-side apply. If the server rejects the object as irregular, it retries without the unknown fields.
// An object with duplicate list items is written by an update instead.
func applyLeniently(ctx context.Context, mergers *mergerCache, desired *unstructured.Unstructured, dry bool, send func(request) error) error {
	err := send(applyRequest(desired, dry))
	if err == nil || !strings.Contains(err.Error(), "failed to create typed patch object") { // only the message identifies this refusal
		return err
	}
	m, mergerErr := mergers.get(ctx, desired.GroupVersionKind(), false)
	if mergerErr != nil {
		return err
	}
	switch o := m.asIrregular(desired); {
	case o == nil:
		return err
	case reflect.DeepEqual(o.declared, o.unique):
		return send(applyRequest(o.unique, dry))
	default:
		return send(o.updateRequest(dry))
	}
}

var errNewerFields = errors.New("it repeats a list item, and the live object has fields that are newer than this program; remove the repeated item, or upgrade")

// updateRequest returns a request that stands in for an apply: it merges o into the live object locally, and sends an update or a create.
func (o *irregular) updateRequest(dry bool) request {
	return func(ctx context.Context, client dynamic.ResourceInterface) (written *unstructured.Unstructured, _ error) {
		var merged *unstructured.Unstructured
		// If the caller set a resource version, every retry would conflict again. The caller must read the object anew.
		mayPass := func(err error) bool { return apierrors.IsConflict(err) && o.unique.GetResourceVersion() == "" }
		err := retry.OnError(conflictBackoff(), mayPass, func() error {
			write := updateRequest
			live, err := client.Get(ctx, o.unique.GetName(), metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				write, live = createRequest, object.RefOf(o.unique).Stub()
			} else if err != nil {
				return err
			}
			if merged, err = o.merge(live); err == nil {
				written, err = write(merged, dry)(ctx, client)
			}
			return err
		})
		if err != nil || dry {
			return written, err
		}
		return recordAsApplied(ctx, client, merged)
	}
}

func (o *irregular) merge(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	// The merge goes through the kind's Go type. An update would erase any field that the type lacks.
	written := maps.Clone(live.Object)
	delete(written, "status")
	if !reflect.DeepEqual(o.root.clean(written, false), written) {
		return nil, errNewerFields
	}
	merged, err := o.merger.apply(live, o.unique)
	if err != nil {
		return nil, err
	}
	return o.restore(merged)
}

// recordAsApplied patches managedFields after an update, so that our fields count as written by Apply, as they do in merged.
// Otherwise a later apply would not delete a field that is removed from Git.
func recordAsApplied(ctx context.Context, client dynamic.ResourceInterface, merged *unstructured.Unstructured) (written *unstructured.Unstructured, _ error) {
	ours := slices.DeleteFunc(merged.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return !isOurs(e) })
	err := retry.RetryOnConflict(conflictBackoff(), func() error {
		live, err := client.Get(ctx, merged.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == target.Manager && e.Subresource == "" })
		written, err = patchMetadataRequest(live, "managedFields", append(others, ours...))(ctx, client)
		return err
	})
	return written, err
}
