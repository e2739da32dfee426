package saasapi

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/object"
)

// Unknown stands in for a value that is known only after apply.
const Unknown = "(known after apply)"

// Effect is what a sync does to a SaaS object.
type Effect string

// The effects of a sync. Record changes no remote resource: it only updates the stored state and the connection Secret.
const (
	None    Effect = ""
	Record  Effect = "record"
	Create  Effect = "create"
	Update  Effect = "update"
	Replace Effect = "replace"
	Skip    Effect = "skip"
)

// Item is a SaaS object to plan or apply. Desired already carries the tracking annotations and the Spec.
type Item struct {
	Ref     object.Ref
	Desired *unstructured.Unstructured
}

// Batch holds the SaaS objects that are planned together: one application's objects, and the objects that they depend on.
type Batch struct {
	App, Project string
	Items        []Item
	// Secrets holds the Secrets that these objects read and that this sync writes before them, as they will be written.
	Secrets map[object.Key]*unstructured.Unstructured
	// Refresh makes OpenTofu read every remote resource again. Otherwise an object that is unchanged in Git is left to the next drift check.
	Refresh bool
	// TrustedOnly leaves an object unplanned if its provider, module or data source was never applied with these settings,
	// since planning runs that code.
	TrustedOnly bool
}

// Forecast is the plan for one SaaS object. Planned holds secrets, and all other fields are safe to show.
type Forecast struct {
	Effect Effect
	Reason string
	// Before and After are the object's attributes, with secrets masked. Both are nil if no attribute changes.
	Before, After map[string]any
	// Causes names the attributes that force a replacement.
	Causes []string
	// Destroys says that something would be deleted or replaced.
	Destroys bool
	// Approval is the reason why the change needs approval, whatever the deletion guard's settings. It is "" if there is none.
	Approval string
	// Vanished says that a resource is in the state, but the provider can no longer find it.
	Vanished bool
	// ProviderMoved says that the resource vanished or drifted, and that its Provider's settings have changed too.
	// The new settings may point at another account or server.
	ProviderMoved bool
	Cost          *Cost
	// Deferred says that the object cannot be fully planned yet, because a value that it reads does not exist yet.
	Deferred bool
	// Untrusted says that it is deferred because only --trust may plan it.
	Untrusted bool

	// Awaits lists the objects of the batch that must be applied first.
	Awaits []object.Ref
	// Missing lists the objects that this object reads, but that do not exist and are not created by the batch.
	Missing []object.Ref
	// Version is the version of the stored state that the plan was made from.
	Version string
	Planned PlannedState

	Err error
	// Warning describes a problem that does not block the sync.
	Warning string
}

// PlannedState is the plan without masking, so it holds secrets. An apply plans again, and checks the new plan against this one.
type PlannedState struct {
	// ConfigHash is the hash of the OpenTofu configuration. Runs says that OpenTofu has changes to apply.
	ConfigHash string
	Runs       bool
	// Changes is keyed by resource address.
	Changes map[string]Change
	Outputs Outputs
}

// Change is the planned action and attributes of one resource.
type Change struct {
	Action string
	After  any
}

// Outputs holds the values that other objects can read: a resource's attributes, or a module's outputs.
type Outputs struct {
	// Values is nil while the outputs are unknown. It is empty, and not nil, for a module that has no outputs.
	Values map[string]any `json:"values,omitzero"`
	// Secrets lists the values that must not be shown, for this object or for objects that use its outputs.
	Secrets []string `json:"secrets,omitempty"`
}

// Cost is Infracost's estimate for a module as planned.
type Cost struct {
	Currency string `json:"currency"`
	Hourly   string `json:"hourly"`
	Monthly  string `json:"monthly"`
	// MonthlyChange is how much the plan changes the monthly cost.
	MonthlyChange string `json:"monthlyChange,omitempty"`
}

// Job is a planned change to one SaaS object that is ready to be applied. It deletes the object if Desired is nil.
type Job struct {
	Item
	// Live is the object that a deletion was planned against.
	Live     *unstructured.Unstructured
	Forecast *Forecast
	// StateOnly says that a deletion only removes the stored state, and must not destroy the remote resource.
	StateOnly bool
}

// Work holds the changes to SaaS objects in one sync wave.
type Work struct {
	Jobs []Job
	// As is the user to impersonate when writing connection Secrets, or "" for our own credentials.
	As string
	// Check is called before each OpenTofu apply. An error stops the sync, but does not interrupt an apply that is already running.
	Check func(context.Context) error
	Done  func(object.Key)
	// Confirm fails if another writer has taken over. It is called before a connection Secret that has changed meanwhile is written.
	Confirm func(context.Context) error
}

// ErrReplan means that a change must be planned again, because at apply time it turned out to need an approval that it does not have.
var ErrReplan = errors.New("its plan has changed, and must be judged again")

// ErrPeerFailed is the error of an object whose OpenTofu run failed because of another object.
var ErrPeerFailed = errors.New("another object of its provider has failed")

// Spared returns the reason why deleting a stored SaaS object would not destroy its remote resource, or "" if it would.
func Spared(live *unstructured.Unstructured) string { return SpecOf(live).Spared(live) }

// Spared is like the function Spared, for a caller that has already parsed the object's Spec.
func (s Spec) Spared(live *unstructured.Unstructured) string {
	switch {
	case s.Data:
		return "it was only read"
	case s.Orphan:
		return "it is orphaned, and not destroyed"
	case statusFlag(live, "stateless"):
		return "there is no state to destroy it by"
	}
	return ""
}

// MayOutlive reports whether deleting a stored object may leave behind resources that an interrupted apply created.
func MayOutlive(live *unstructured.Unstructured) bool {
	spec := SpecOf(live)
	return statusFlag(live, "doubt") && !spec.Data && !spec.Orphan
}

func statusFlag(live *unstructured.Unstructured, name string) bool {
	if live == nil {
		return false
	}
	set, _, _ := unstructured.NestedBool(live.Object, "status", name)
	return set
}

// Unconfirmed reports whether live is a SaaS object whose last apply was started, but is not recorded as finished.
func Unconfirmed(live *unstructured.Unstructured) bool {
	return statusFlag(live, "unconfirmed") && Is(object.KeyOf(live))
}

// Log returns the masked lines that OpenTofu printed about a stored SaaS object in its last apply, or nil for any other object.
func Log(live *unstructured.Unstructured) []string { return statusList(live, "log") }

// OutputNames returns the names of a live SaaS object's attributes or outputs.
func OutputNames(live *unstructured.Unstructured) []string { return statusList(live, "outputs") }

func statusList(live *unstructured.Unstructured, name string) []string {
	if !Is(object.KeyOf(live)) {
		return nil
	}
	lines, _, _ := unstructured.NestedStringSlice(live.Object, "status", name)
	return lines
}
