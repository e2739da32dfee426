// Package target holds the requests and results that diff and apply exchange with a backend.
package target

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/object"
)

// Manager is our field manager for server-side apply.
const Manager = "reconciler"

// ErrMissing means that an object's namespace or kind does not exist.
var ErrMissing = errors.New("what it needs does not exist")

// ErrUnknownKind means that the cluster does not serve a kind.
var ErrUnknownKind = errors.New("the cluster does not serve its kind")

// ErrDenied means that the credentials do not permit a read.
var ErrDenied = errors.New("permission denied")

// ErrChanged means that a write or a deletion was refused, because the object had changed since it was read.
var ErrChanged = errors.New("it was changed meanwhile")

// Proposal asks a backend to predict the result of writing an object. For Kubernetes, that usually takes a server-side dry run.
type Proposal struct {
	Site    object.Site
	Desired *unstructured.Unstructured
	// Live is nil if the object does not exist.
	Live *unstructured.Unstructured
	// As is the user to impersonate, or "" for our own credentials.
	As string
	// NoDryRunReason, if set, says why a server-side dry run is not possible yet. The result is then predicted locally.
	NoDryRunReason string
	// SkipCreateDryRun skips the dry run of a creation.
	SkipCreateDryRun bool
	// SkipDryRun allows an update to be predicted without a dry run, if it reverts another writer's change or if Edited is set.
	SkipDryRun bool
	// Edited says that the object has changed in Git, and not in the cluster, since it was last in sync.
	Edited bool
	// Autoscaled says that Git declares an autoscaler for the object.
	Autoscaled bool
	// Leaving holds the live objects that the same plan deletes. A conflict with one of them, as over a node port, is not an error.
	Leaving []*unstructured.Unstructured
	// Replace makes a write remove the fields that other managers have added, as Replace=true does.
	Replace bool
	// Predecessors are the tools that may have deployed the object before us, such as Argo CD or Helm.
	Predecessors Predecessors
}

// Ref identifies the proposed object.
func (p Proposal) Ref() object.Ref { return object.RefOf(p.Desired).At(p.Site) }

// Predecessors lists the field managers of tools that deployed an object before us.
// We take over their fields, so that a field that is removed from Git is also removed from the object.
type Predecessors struct {
	Managers []string
	// Label is Argo CD's tracking label. We leave it on the object, so that the user can go back to Argo CD.
	Label string
}

// Claim lists the changes to an object's managedFields that must be made before a write.
type Claim struct {
	// Clashes names other managers' fields that conflict with the write, and must be removed.
	Clashes []string
	// Predecessors is set if a tool that deployed the object before us still owns fields, which we must take over.
	Predecessors Predecessors
	// Leftovers says to take ownership of fields that were removed from Git, and of their defaults, so that the write removes them.
	Leftovers bool
	// Replicas says to give up our ownership of spec.replicas without resetting its value, so that an autoscaler can take over.
	Replicas bool
	// Versions says to repair the managedFields entries whose API version is no longer served.
	Versions bool
}

// IsEmpty reports whether the write needs no change to managedFields.
func (c Claim) IsEmpty() bool {
	return len(c.Clashes)+len(c.Predecessors.Managers) == 0 && !c.Leftovers && !c.Replicas && !c.Versions
}

// Prediction is what a write would do to an object, according to a server-side dry run or a local merge.
type Prediction struct {
	After *unstructured.Unstructured
	// LocalReason, if set, says why the result was computed locally, without the API server.
	LocalReason string
	// DryRunSkipped says that the API server was not asked, because of the proposal's SkipDryRun.
	DryRunSkipped bool
	// Instead, if set, is written in place of the desired object. It omits the fields that Git declares empty and an operator has filled in.
	Instead *unstructured.Unstructured
	// Displaces lists the objects in Proposal.Leaving that conflict with this object, and so must be deleted before it is written.
	Displaces []object.Key
	// Immutable names the changed fields that cannot be updated, so that the object must be deleted and created again.
	Immutable []string
	Claim     Claim
	// Additions lists the fields that someone added by hand, and that the write leaves in place.
	Additions []Addition
	// Overwrites lists the fields that Git declares and another writer has changed. The write reverts them.
	Overwrites []Addition
}

// Addition is a field that another writer has set in a managed object.
type Addition struct {
	Field   string `json:"field"`
	Manager string `json:"manager"`
	// At is when that writer last wrote to the object.
	At time.Time `json:"at,omitzero"`
	// Query is the field as a jq path.
	Query string `json:"-"`
}

// Write is a request to apply an object.
type Write struct {
	Site    object.Site
	Desired *unstructured.Unstructured
	As      string
	// Claim comes from the write's Prediction.
	Claim Claim
	// IfAbsent only creates the object, and never updates it.
	IfAbsent bool
	// Written, if set, is called after the write with the resulting object.
	Written func(*unstructured.Unstructured)
	Gate    Gate
	// Fence may be nil.
	Fence *Fence
}

// Fence keeps a write that arrives late, as from a paused process, from undoing that of a writer who has taken over.
// A Gate cannot do that, since the delay may come after it.
type Fence struct {
	// Live is the object that the write is meant for, or nil if it is meant to create one.
	Live *unstructured.Unstructured
	// Confirm is called if the object has changed, before the write is tried on its new version. It fails if another writer has taken over.
	Confirm func(context.Context) error
}

// Gate is called just before a request is sent, and stops the request by returning an error. It exists because a sync window
// may close while the request waits in a queue or for a retry. It must not block. A nil Gate permits every request.
type Gate func() error

// Deletion is a request to delete Live. It fails with ErrChanged if the object is no longer the one that was read.
type Deletion struct {
	Site object.Site
	Live *unstructured.Unstructured
	As   string
	// Propagation is the deletion's propagation policy: foreground, background or orphan. If it is empty, the backend chooses.
	Propagation string
	Gate        Gate
}

// Patch is a one-off change, such as a resource action makes. Later syncs do not manage the fields that it sets.
type Patch struct {
	Ref object.Ref
	As  string
	// Content and Status are JSON merge patches. Either may be nil.
	Content, Status []byte
}

// Content returns u without its status and the metadata that the server sets. Nested values are shared with u, and must not be modified.
func Content(u *unstructured.Unstructured) map[string]any {
	if u == nil {
		return nil
	}
	content := maps.Clone(u.Object)
	delete(content, "status")
	if metadata, ok := content["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		for _, field := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"} {
			delete(metadata, field)
		}
		content["metadata"] = metadata
	}
	return content
}

// Same reports whether two objects are equal, apart from their status and the metadata that the server sets.
func Same(a, b *unstructured.Unstructured) bool {
	return a == b || reflect.DeepEqual(Content(a), Content(b))
}

// DeploymentTools returns the field managers of the other tools that deploy whole objects.
func DeploymentTools() []string {
	return []string{"helm", "helm-controller", "kustomize-controller", "kapp", "timoni", "werf", "fleetagent"}
}
