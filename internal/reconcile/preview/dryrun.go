package preview

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// DryRunner tests changes on a throwaway cluster. It applies each changed object as it is at the base revision,
// and then dry-runs the new version. That one cluster stands in for every destination, so objects are tested one at a time.
type DryRunner struct {
	Cluster *kube.Cluster

	mu sync.Mutex
	// definitions holds the CRDs that are not yet installed.
	definitions map[schema.GroupKind]*unstructured.Unstructured
}

// collectCRDs notes the CRDs that the fleets declare. A later fleet's CRD replaces an earlier one's.
func (j *DryRunner) collectCRDs(sides ...*fleet.Fleet) {
	if j == nil {
		return
	}
	j.definitions = map[schema.GroupKind]*unstructured.Unstructured{}
	for _, f := range sides {
		for _, app := range f.Apps {
			for _, o := range app.Objects.All() {
				if o.Key().IsCRD() {
					group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
					kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
					j.definitions[schema.GroupKind{Group: group, Kind: kind}] = o.Unstructured
				}
			}
		}
	}
}

// dryRun returns the immutable fields that a write would change, or why the write could not be tried.
func (j *DryRunner) dryRun(ctx context.Context, p target.Proposal) (immutable []string, untried string, _ error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	ref := object.RefOf(p.Desired)
	if ref.Namespace != "" {
		if err := j.Cluster.Apply(ctx, target.Write{Desired: object.NamespaceRef(ref.Namespace).Stub(), IfAbsent: true}); err != nil {
			return nil, "", err
		}
	}
	if !j.serves(ctx, ref.GroupVersionKind()) {
		return nil, "its CRD is not in the repository", nil
	}
	live, err := j.seed(ctx, ref, p.Live)
	if err != nil {
		return nil, "the sandbox refuses its base", ctx.Err()
	}
	prediction, err := j.Cluster.Predict(ctx, target.Proposal{Desired: p.Desired, Live: live})
	return prediction.Immutable, prediction.LocalReason, err
}

// apiServerGrace is how long the API server may take to serve a CRD, or to finish a deletion.
const apiServerGrace, pollInterval = 5 * time.Second, 50 * time.Millisecond

func (j *DryRunner) serves(ctx context.Context, gvk schema.GroupVersionKind) bool {
	deadline := time.Now()
	if crd := j.definitions[gvk.GroupKind()]; crd != nil && j.Cluster.Apply(ctx, target.Write{Desired: writable(crd)}) == nil {
		delete(j.definitions, gvk.GroupKind())
		deadline = deadline.Add(apiServerGrace)
	}
	for ; ; time.Sleep(pollInterval) {
		if served, _ := j.Cluster.Serves(ctx, gvk); served || time.Now().After(deadline) {
			return served
		}
	}
}

func writable(u *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: target.Content(u)}
}

// seed makes the object in the throwaway cluster match base, or deletes it if base is nil.
// An earlier dry run may have left an object of the same name there, from another destination.
func (j *DryRunner) seed(ctx context.Context, ref object.Ref, base *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if base != nil && j.Cluster.Apply(ctx, target.Write{Desired: writable(base)}) == nil {
		return j.Cluster.Fetch(ctx, ref)
	}
	for deadline := time.Now().Add(apiServerGrace); ; time.Sleep(pollInterval) {
		live, err := j.Cluster.Fetch(ctx, ref)
		switch {
		case err != nil || (base == nil && (live == nil || ref.IsNamespace() || ref.IsCRD())):
			return live, err
		case live == nil:
			if err := j.Cluster.Apply(ctx, target.Write{Desired: writable(base)}); err != nil {
				return nil, err
			}
			return j.Cluster.Fetch(ctx, ref)
		case time.Now().After(deadline) || ref.IsNamespace():
			return nil, errors.New("it cannot be made anew")
		}
		_ = j.Cluster.Delete(ctx, target.Deletion{Live: live, Propagation: "background"}) // a failure is retried until the deadline
	}
}
