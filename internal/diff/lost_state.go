package diff

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/base/tags"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/destination"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
	"github.com/reconciler/reconciler/internal/model/state"
)

// lostStateDetector notices an application that was applied before but has no record, as after the state namespace is deleted.
type lostStateDetector struct {
	*subject
	target  Target
	lister  *namespaceLister
	records *recordReader
	report  reporter
	shared  *lostStateCache
}

// lostStateCache holds what lostStateDetector has found, and is shared by all plans of one planner.
type lostStateCache struct {
	clusters memo.Map[object.Site, bool]  // for each cluster, whether any application on it has lost its record
	listedBy memo.Map[object.Key, string] // for each object that no record lists, the application that took it into its inventory
}

// detect reports whether the application's record was lost. If so, it also returns the application's live
// objects that are no longer in Git, found by their tracking annotations, so that they can still be pruned.
func (d lostStateDetector) detect(ctx context.Context, steps []Step) (recovered []object.Ref, lost bool) {
	if d.lifecycle != Declared || !d.record.IsBlank() || d.options.Unrecorded || !d.wasApplied(ctx, steps) {
		return nil, false
	}
	d.report.add(finding.At(object.Position{}, "it was applied before, but has no record in namespace %s", d.records.store.Namespace()).
		WithFix("check --state-namespace, or if the state was lost, restore its backup").As(finding.Warning))
	for _, u := range d.listCluster(ctx) {
		if ref := object.RefOf(u).At(d.app.Site); d.belongsInInventory(ctx, ref.Key, u) {
			recovered = append(recovered, ref)
		}
	}
	return recovered, true
}

// withLostInventory returns the record of an application that was removed from Git, with its live objects if the record has lost them.
// That happens if every plan since the loss has failed. The removal would otherwise leave them in no inventory.
func withLostInventory(ctx context.Context, record *state.Record, records *recordReader, lister *namespaceLister) *state.Record {
	if !record.IsBlank() || !records.ownRoot(ctx).LostState || slices.Contains(records.ownRoot(ctx).Forgotten, record.Name) {
		return record
	}
	live, err := lister.listCluster(ctx, record.Site, AppFromRecord(record).Namespace())
	if err != nil && !errors.Is(err, destination.ErrUnknown) {
		records.report.failf("look for what it has applied: %v", err)
	}
	recovered := *record
	for _, u := range live {
		if ref := object.RefOf(u).At(record.Site); object.OwnerOf(u) == record.Owner() && isPrunable(u) {
			recovered.Inventory, recovered.Lost = append(recovered.Inventory, ref), true
		}
	}
	return &recovered
}

// isPrunable reports whether a live object may be in an inventory. A hook or a connection Secret is not.
func isPrunable(u *unstructured.Unstructured) bool {
	return isManaged(u) && object.Annotation(u, saasapi.WrittenForAnnotation) == ""
}

// hasUnannotatedObjects reports whether an application creates something that may leave no tracking annotation in the cluster:
// a SaaS object, a run-once object, a Job with a TTL, or nothing but hooks.
func hasUnannotatedObjects(app *fleet.App, declared []Step) bool {
	onlyHooks := len(declared) == 0 && app.Objects.Len() > 0
	return onlyHooks || slices.ContainsFunc(declared, func(s Step) bool { return s.Traits().External || s.Once || s.Created != nil })
}

// wasApplied reports whether an application with no record has been applied before. It looks for tracking annotations
// on the declared objects, then in the whole cluster, and last for the marker that is kept outside the state namespace.
func (d lostStateDetector) wasApplied(ctx context.Context, steps []Step) bool {
	if slices.ContainsFunc(steps, func(s Step) bool { return d.hasLostRecord(ctx, ownerOf(s.Live)) }) {
		return true
	}
	// Every declared object may be new, while objects of an earlier commit are still live.
	if d.hasLostRecord(ctx, d.index.owner(d.name)) && d.rootHasLostState(ctx) && slices.ContainsFunc(d.listCluster(ctx), d.owns) {
		return true
	}
	if !hasUnannotatedObjects(d.app, steps) {
		return false
	}
	witnessed, err := d.records.store.Witnessed(ctx, d.index.owner(d.name))
	d.report.failOn(err)
	return witnessed
}

// hasLostRecord reports whether an owner is an application of this root that has no record, and was not removed on purpose.
func (d lostStateDetector) hasLostRecord(ctx context.Context, owner object.Owner) bool {
	return owner.Root == d.fleet.Identity && d.records.get(ctx, owner.App).IsBlank() && !slices.Contains(d.records.ownRoot(ctx).Forgotten, owner.App)
}

// rootHasLostState reports whether any application of the root seems to have lost its record.
// It reads the root's record last, because an application's loss is noted there before that application gets a new record.
func (d lostStateDetector) rootHasLostState(ctx context.Context) bool {
	return d.shared.clusters.Get(d.app.Site, func() bool { return d.sampleCluster(ctx) }) || d.records.ownRoot(ctx).LostState
}

// sampleCluster looks for a lost record in a few objects of the applications that have none, which costs much less than listing the cluster.
func (d lostStateDetector) sampleCluster(ctx context.Context) bool {
	const maxApps, maxObjects = 10, 5
	stored, sampled := d.records.stored(ctx), 0
	for app := range d.index.with(tags.Of(isOnSite, d.app.Site.Cluster, d.app.Site.Via)) {
		if record := stored.Summary(d.index.owner(app.Name)); (record != nil && !record.Blank) || app.Objects.Len() == 0 {
			continue
		}
		if sampled == maxApps {
			break
		}
		sampled++
		refs := app.Index().Refs
		for _, ref := range refs[:min(len(refs), maxObjects)] {
			live, _ := d.target.Get(ctx, ref) // the sampled application's own plan reports a failed read
			if d.hasLostRecord(ctx, ownerOf(live)) {
				return true
			}
		}
	}
	return false
}

func (d lostStateDetector) listCluster(ctx context.Context) []*unstructured.Unstructured {
	all, err := d.lister.listCluster(ctx, d.app.Site, d.app.Namespace())
	if err != nil {
		d.report.failf("look for what it has applied: %v", err)
	}
	return all
}

// belongsInInventory reports whether a live object that is no longer in Git belongs in this application's rebuilt inventory.
// That is true of its own objects, and of another application's object that no record lists, which would otherwise never be pruned.
func (d lostStateDetector) belongsInInventory(ctx context.Context, key object.Key, u *unstructured.Unstructured) bool {
	owner := object.OwnerOf(u)
	if owner.Root != d.fleet.Identity || d.index.isDeclared(key) || !isPrunable(u) {
		return false
	}
	if owner.App == d.name {
		return true
	}
	if !d.fleet.Isolation().MayWrite(d.app, key, false) { // whoever may read the application could read the object
		return false
	}
	if !isUnrecorded(ctx, d.records, key, owner) || slices.ContainsFunc(d.records.inNamespace(ctx, key.NamespaceKey()), func(r *state.Record) bool { return inInventory(r, key) }) {
		return false
	}
	// In a manual sync, only the first application to find the object takes it.
	// In the controller each one does until a stored record lists it, since any plan may be discarded for a newer commit.
	return !d.options.Manual || d.shared.listedBy.Get(key, func() string { return d.name }) == d.name
}

// isUnrecorded reports whether an object has this root's tracking annotation, but is neither in Git nor in its owner's inventory.
func isUnrecorded(ctx context.Context, records *recordReader, key object.Key, owner object.Owner) bool {
	return !records.index.isDeclared(key) && owner.Root == records.index.fleet.Identity && !inInventory(records.get(ctx, owner.App), key)
}

func inInventory(r *state.Record, key object.Key) bool {
	return slices.ContainsFunc(r.Inventory, func(ref object.Ref) bool { return ref.Key == key })
}

// holdLostState makes every change wait for approval if the application's record was lost, since it may have had a suspension.
// Even with the record intact, it holds a SaaS or run-once object that was created before, but whose own state is gone.
// It reports whether the record must stay marked as lost.
func holdLostState(steps []Step, lost bool, created state.CreatedList, onlyHooks bool) (stillLost bool) {
	const remedy = "restore the state's backup, or approve"
	before := created.ByKey()
	for i, s := range steps {
		_, wasCreated := before[s.Key]
		changes := s.Changes() || (s.Action == Run && onlyHooks)
		stillLost = stillLost || (lost && changes && (s.Hold == nil || s.Writes()))
		switch {
		case !changes || s.Hold != nil:
		case (lost || wasCreated) && s.Live == nil && s.Traits().External:
			steps[i].Hold = hold.New(hold.Approval, "its state is lost, so it may exist already: set spec.import.id, %s", remedy)
		case (lost || wasCreated) && s.Run != nil:
			steps[i].Hold = hold.New(hold.Approval, "its state is lost, so it may have run already: %s", remedy)
		case lost:
			steps[i].Hold = hold.New(hold.Approval, "the application's state is lost, with any suspension: %s", remedy)
		}
	}
	return stillLost
}
