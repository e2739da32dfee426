package target

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
)

// Backend reads, plans and writes the objects of one system. Package router has a backend for Kubernetes, and one for SaaS objects.
type Backend interface {
	// Get returns a live object, or nil if there is none. The result must not be modified.
	Get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error)
	// Changed returns a channel that is closed when the object next changes, or nil if the backend cannot watch the object.
	Changed(ctx context.Context, ref object.Ref) <-chan struct{}
	// Health returns the health of a live object that Get returned.
	Health(key object.Key, live *unstructured.Unstructured) Health
	// Plan returns a result for each proposal, in the same order. It writes nothing.
	Plan(ctx context.Context, batch Batch) []Result
	Apply(ctx context.Context, work Work) error
}

// Traits describe how a backend differs from Kubernetes, for which all are false.
// Packages diff and apply check these traits, and not which backend an object has.
type Traits struct {
	// Batched says that the backend takes all objects of a wave in one call, and orders them itself. A call may take minutes.
	Batched bool
	// External says that objects live outside the cluster, so only stored state shows that they exist.
	// The API server cannot dry-run them, and no watch reports their drift.
	External bool
	// Protected says that destroying an object needs approval by default.
	Protected bool
}

// BackendID names a backend.
type BackendID int

// The backends.
const (
	Kubernetes BackendID = iota
	SaaS
)

// BackendOf is the one place that says which backend an object belongs to.
func BackendOf(key object.Key) BackendID {
	if saasapi.Is(key) {
		return SaaS
	}
	return Kubernetes
}

// Traits returns the backend's traits.
func (b BackendID) Traits() Traits {
	return [...]Traits{Kubernetes: {}, SaaS: {Batched: true, External: true, Protected: true}}[b]
}

// Batch is the input of Backend.Plan. All fields but Proposals matter only to a backend that has the Batched trait.
type Batch struct {
	Proposals    []Proposal
	App, Project string
	// Secrets holds the Secrets that these objects read and that this sync writes before them, as they will be written.
	Secrets map[object.Key]*unstructured.Unstructured
	// Refresh makes the backend read every remote object again. Otherwise an object that is unchanged in Git is left to the next drift check.
	Refresh bool
	// TrustedOnly leaves an object unplanned if its provider, module or data source was never applied with these settings,
	// since planning runs that code.
	TrustedOnly bool
}

// Result is the plan for one proposal. A backend with the Batched trait sets Forecast. Any other backend sets Prediction or Err.
type Result struct {
	Prediction Prediction
	Err        error
	Forecast   *saasapi.Forecast
}

// Work is the input of Backend.Apply.
type Work struct {
	Changes []Change
	// Only a Batched backend uses Check and Done. It calls Check before each part of its work, and stops on an error.
	// It calls Done for each object that it has changed.
	Check func(context.Context) error
	Done  func(object.Key)
	// Confirm is for the Fence of any Kubernetes object that a Batched backend writes along the way.
	Confirm func(context.Context) error
}

// Change is either a write or a deletion.
type Change struct {
	Ref      object.Ref
	Write    *Write
	Deletion *Deletion
	// Forecast is the plan that was approved for this change. A Batched backend must not do more than that plan says.
	Forecast *saasapi.Forecast
	// StateOnly makes a deletion remove only the stored state of an External object, and leave the remote resource in place.
	StateOnly bool
}

// ErrReplan means that a change must be planned again, because at apply time it turned out to need an approval that it does not have.
var ErrReplan = saasapi.ErrReplan
