package kube

import (
	"context"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

const (
	// fencedAttempts limits the applies that carry a precondition, so that an object whose status never rests is written too.
	fencedAttempts = 5
	// noObjectVersion is a resource version that no object has. An apply with it creates an object, but updates none.
	noObjectVersion = "1"
)

// applyFenced calls apply with the desired object and the preconditions of w.Fence.
// If the live object has changed, it reads that again, and goes on only if the writer is still in charge.
func (wr *writer) applyFenced(ctx context.Context, w target.Write, apply func(*unstructured.Unstructured) error) error {
	if w.Fence == nil || w.IfAbsent {
		return apply(w.Desired)
	}
	live, changed := w.Fence.Live, !w.Claim.IsEmpty()
	for range fencedAttempts {
		var err error
		if changed {
			if live, err = wr.reader.Fetch(ctx, object.RefOf(w.Desired)); err != nil {
				return err
			}
			// This comes after the read, so that what was read cannot be a successor's write.
			if err := w.Fence.Confirm(ctx); err != nil {
				return err
			}
		}
		err = apply(withPreconditions(w.Desired, live))
		if refusesVersion(err) {
			break
		}
		if changed = apierrors.IsConflict(err); !changed {
			return err
		}
	}
	if err := w.Fence.Confirm(ctx); err != nil {
		return err
	}
	return apply(w.Desired)
}

// withPreconditions returns desired in a form that the API server applies only to live, or only as a creation if live is nil.
func withPreconditions(desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: maps.Clone(desired.Object)}
	metadata, _ := u.Object["metadata"].(map[string]any)
	u.Object["metadata"] = maps.Clone(metadata)
	if live == nil {
		u.SetResourceVersion(noObjectVersion)
		return u
	}
	u.SetResourceVersion(live.GetResourceVersion())
	u.SetUID(live.GetUID()) // without it, a deleted object would be created again
	return u
}

// refusesVersion reports whether a server takes no resource version on a creation, as some aggregated ones do. Only the message says so.
func refusesVersion(err error) bool {
	return err != nil && !apierrors.IsConflict(err) && strings.Contains(strings.ToLower(err.Error()), "resourceversion")
}
