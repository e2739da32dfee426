package diff

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/argoproj/gitops-engine/pkg/sync/syncwaves"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/destination"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
)

// pruner decides what happens to the objects that an application no longer declares.
// The reasons not to delete are in prune_filters.go, and the limits that need approval are in guard.go.
type pruner struct {
	*subject
	target  Target
	records *recordReader
	report  reporter
	filters pruneFilters
}

// prune returns a step for each object of the inventory that is no longer declared, and the objects that stay in the inventory.
// An object outside the inventory is never pruned.
func (p pruner) prune(ctx context.Context, inventory []object.Ref, declared []Step) (steps []Step, stillListed []object.Ref) {
	for _, ref := range inventory {
		if cluster, err := p.fleet.Config.Clusters.At(ref.Site()); err == nil { // the cluster may have been renamed
			ref = ref.At(cluster.Site)
		}
		if !p.index.declares(p.name, ref.Key) && (p.lifecycle != Forgotten || p.mayBeStray(ctx, ref)) {
			if s, exists := p.stepFor(ctx, ref, declared); exists {
				steps = append(steps, s)
			}
		}
	}
	for i, s := range steps {
		if s.IsNamespace() && s.Runs() {
			p.filters.protectNamespace(ctx, &steps[i], steps)
		}
	}
	for i, s := range steps {
		// An object that moves to another application stays in this inventory until its tracking annotation names the new owner.
		moving := (p.index.isDeclared(s.Key) || p.filters.renamed(s) != "") && p.owns(s.Live)
		if moving && p.isRemoval() {
			steps[i].Hold = p.awaitNewOwner(s)
		} else if s.Stray && p.isRemoval() && !p.isListedElsewhere(ctx, s.Key) {
			steps[i].Hold = hold.New(hold.Spared, "its record is the only list of %s; delete that by hand, or declare it again", s.Key)
		}
		if s.Action != Keep || moving || s.Remains {
			stillListed = append(stillListed, s.Ref)
		}
	}
	return steps, stillListed
}

// awaitNewOwner returns a hold that delays an application's removal until another application has taken over an object that moved there.
// Otherwise the object would be in no inventory for a while, and would never be pruned if it left Git then.
func (p pruner) awaitNewOwner(s Step) *hold.Hold {
	owners := p.index.declaredBy(s.Key)
	if len(owners) == 0 || p.options.Preview || (p.options.Manual && p.options.Selected(owners[0])) { // no wait is needed if the new owner syncs in the same plan
		return nil
	}
	return hold.New(hold.Spared, "application %s has yet to take it over", owners[0]).ReleasedBy("%s --app %s", p.options.command("apply"), owners[0])
}

// stepFor returns the step for an inventory object that is no longer declared. It returns false if none is needed, as when the object is gone.
func (p pruner) stepFor(ctx context.Context, ref object.Ref, declared []Step) (Step, bool) {
	live, err := p.target.Get(ctx, ref)
	s := Step{Action: Keep, Ref: ref, Live: live, Stage: Stage{Phase: Sync}}
	sameObject := func(d Step) bool { return d.Live != nil && d.Live.GetUID() == live.GetUID() }
	switch {
	case errors.Is(err, destination.ErrUnknown):
		s.Reason = "it is left on cluster " + clusterOf(ref) + ", which is no longer known"
	case err != nil && p.onFormerCluster(s):
		s.Reason, s.Remains = "it is left on cluster "+clusterOf(ref)+", which cannot be read", true
	case p.options.tolerates(err):
		s.Action, s.Reason = Unknown, "it is no longer declared, and the credentials may not read it"
	case err != nil:
		p.report.failf("%s: %v", ref, err)
		return s, false
	case live == nil: // the object may still be in etcd, if the API server does not serve its kind now
		withheld, err := p.target.IsUnserved(ctx, ref)
		if err != nil {
			p.report.failf("%s: %v", ref, err)
		}
		if !withheld {
			return s, false
		}
		s.Remains, s.Hold = true, hold.New(hold.Unreadable, "%s was removed from Git, and the cluster does not serve its kind now", s.Key)
	case p.onFormerCluster(s) && slices.ContainsFunc(declared, sameObject): // the old and the new destination are two URLs of one cluster
		return s, false
	default:
		s.Version, s.Stage.Wave = live.GroupVersionKind().Version, syncwaves.Wave(live)
		p.decide(ctx, &s)
	}
	return s, true
}

// decide turns the Keep step of a live object into a deletion, unless there is a reason to keep the object.
func (p pruner) decide(ctx context.Context, s *Step) {
	if owner := ownerOf(s.Live); owner.App != p.name && isUnrecorded(ctx, p.records, s.Key, owner) {
		s.Remains, s.Stray = true, !p.willRecover(ctx, owner.App, s.Ref)
		s.Reason = "it belongs to application " + owner.App
		if s.Stray {
			s.Reason = "application " + owner.App + " has applied it, and has no record of that; declare it again, or delete the object by hand"
		}
		return
	}
	s.Reason = p.filters.keepReason(*s)
	if s.Reason != "" {
		s.Moves = p.index.isDeclared(s.Key)
		return
	}
	if p.onFormerCluster(*s) && !p.isRemoval() && (!p.options.Manual || !p.options.Prune) {
		s.Reason, s.Remains = "it is left on cluster "+clusterOf(s.Ref)+" until apply --prune", true
		return
	}
	options := p.syncOptions(s.Live)
	s.Action, s.Propagation = Delete, options.Value("PrunePropagationPolicy")
	s.Reason = saasSparedReason(*s)
	if cascade, _ := p.app.Cascade(); p.isRemoval() && cascade == "background" {
		s.Propagation = cmp.Or(s.Propagation, cascade)
	}
	if s.IsNamespace() {
		s.Stage.Phase = Namespaces
	} else if options.Is("PruneLast") && !p.isRemoval() {
		s.Stage.Phase = PruneLast
	}
	s.Hold = p.filters.hold(ctx, *s)
	if s.Hold != nil && !p.isRemoval() && slices.Contains(api.CommaSeparated(s.Live, api.CompareAnnotation), "IgnoreExtraneous") {
		s.Reason = "it has IgnoreExtraneous, and " + s.Hold.Reason
		s.Action, s.Hold, s.Remains = Keep, nil, true
	}
}

// prunes reports whether pruning is on for app, through its sync policy or --prune. Under --override only --prune counts, since the
// local checkout may be stale. --prune applies only if --app selects planned, which names app or a child that app no longer declares.
func (o *Options) prunes(app *fleet.App, planned string) bool {
	automation, automated := app.Spec.SyncPolicy.Automation()
	requested := o.Prune && o.Selected(planned) && (o.Manual || automated)
	return requested || (automation.Prune && o.Overridden == nil)
}

func clusterOf(ref object.Ref) string { return cmp.Or(ref.Cluster, api.HomeName) }
