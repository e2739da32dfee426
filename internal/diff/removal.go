package diff

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/state"
)

// removalDigest takes the place of the render's digest for an application that was removed from Git.
const removalDigest = "removal"

// removalRules decide what becomes of an application that was removed from Git.
// As in Argo CD, the application is treated as an object that its parent may prune.
type removalRules struct {
	index   *fleetIndex
	options *Options
	records *recordReader
	renames renameDetector
}

type removal struct {
	lifecycle Lifecycle
	hold      *hold.Hold // why the application stays
	confirm   string     // why the removal needs approval, or ""
	// lost has the renamed files and vanished APIs that may be why the application is no longer declared.
	lost lostfiles.Found
	// pendingSince is set while an application that may still declare this one is being rendered. It is when that render began.
	pendingSince time.Time
	// parent is the nearest ancestor that is still declared, if any.
	parent *fleet.App
}

// suspect makes the removal wait for approval, if a search has found anything.
func (r *removal) suspect(found lostfiles.Found) {
	if len(found.Losses) > 0 {
		r.lost, r.confirm = found, describeLosses(found.Losses)
	}
}

func stays(cause hold.Cause, format string, args ...any) removal {
	return removal{lifecycle: Stays, hold: hold.New(cause, format, args...)}
}

// decide returns what happens to an application that was removed from Git. If its parent was removed too, the parent is decided first.
// descendants names the applications already visited on the way up, to stop a cycle.
func (r removalRules) decide(ctx context.Context, record *state.Record, descendants []string) removal {
	f := r.index.fleet
	if hider := f.Isolation().IncompleteParentOf(record.Application); hider != nil && hider.Pending() {
		result := stays(hold.Rendering, "application %s may declare it, and is still being rendered", hider.Name)
		result.pendingSince = hider.PendingSince
		return result
	} else if hider != nil {
		result := stays(hold.Unreadable, "an error elsewhere may be hiding its declaration")
		if hider.Failed() && hider != f.Root {
			result.hold.Reason += ": application " + hider.Name + " cannot be read"
		}
		// Only the place is given, since the error's text may be another project's.
		all := slices.Concat(hider.Findings, f.Findings)
		if i := slices.IndexFunc(all, func(e finding.Finding) bool { return e.Severity == finding.Error && e.File != "" }); i >= 0 {
			result.hold.Reason += "; see " + all[i].Position.String()
		}
		result.hold.ReleasedBy("%s", r.options.command("validate"))
		return result
	}
	if record.IsBlank() && len(r.records.stored(ctx).Children(record.Owner())) == 0 {
		return removal{lifecycle: Forgotten}
	}
	result, option, inherited := r.byParent(ctx, record, descendants)
	if result.lifecycle == Stays {
		return result
	}
	declaration := &unstructured.Unstructured{}
	declaration.SetAnnotations(record.Application.Metadata.Annotations)
	switch inherited.With(declaration).Value(option) {
	case "false":
		return stays(hold.Spared, "it has %s=false", option)
	case "confirm":
		result.confirm = "the application has " + option + "=confirm"
	}
	for _, app := range r.index.failed {
		if slices.Contains(app.Spec.DependsOn, record.Name) && f.Isolation().Related(app, AppFromRecord(record)) {
			return stays(hold.Spared, "application %s still depends on it", app.Name)
		}
	}
	if _, cascades := record.Application.Cascade(); cascades {
		result.lifecycle = Deleted
	}
	return result
}

// byParent decides whether the parent, or the ApplicationSet, allows the application's removal.
// It also returns the name of the sync option that can still prevent the removal ("Prune" or "Delete"), and the parent's sync options.
func (r removalRules) byParent(ctx context.Context, record *state.Record, descendants []string) (removal, string, api.SyncOptions) {
	f := r.index.fleet
	parent := f.Root
	if record.Parent != "" {
		parent = f.App(record.Parent)
	}
	result := removal{lifecycle: Forgotten}
	switch set := f.Sets[record.Set]; {
	case set != nil && (r.options.Overridden == nil || r.options.Prune): // the set's policy allows deletion, or it would still declare the application
		result.parent = set.Parent
		if set.GeneratesNothing() && !r.options.allowsEmpty(AppFromRecord(record)) {
			result.confirm = "its set, " + set.Name + ", generates nothing, and allowEmpty is off"
		}
		result.suspect(r.renames.lostFromSet(record, set))
		return result, "Prune", nil
	case parent == nil:
		return r.byRemovedParent(ctx, record, descendants)
	case parent.Failed():
		result = stays(hold.Unreadable, "its parent, %s, cannot be read", parent.Name)
	case !r.options.prunes(parent, record.Name):
		result = stays(hold.NoPrune, "its parent, %s, does not prune", parent.Name)
		result.hold.ReleasedBy("%s --prune --app %s", r.options.command("apply"), record.Name)
	case parent.Empty() && !r.options.allowsEmpty(parent):
		result.confirm = "its parent, " + parent.Name + ", would be left empty, and allowEmpty is off"
	}
	if result.lifecycle != Stays {
		result.suspect(r.renames.lostDeclaration(record, f.Files().Render(parent)))
	}
	result.parent = parent
	return result, "Prune", parent.Spec.SyncPolicy.SyncOptions
}

func (r removalRules) byRemovedParent(ctx context.Context, record *state.Record, descendants []string) (removal, string, api.SyncOptions) {
	parent := r.records.get(ctx, record.Parent)
	if parent.Exists() && !slices.Contains(descendants, parent.Name) {
		if result := r.decide(ctx, parent, append(descendants, record.Name)); result.lifecycle == Deleted {
			result.lifecycle = Forgotten                              // the child's own finalizer decides whether its objects are deleted
			result.lost = lostfiles.Found{Losses: result.lost.Losses} // the files that were searched for are the parent's
			result.suspect(r.renames.lostDeclaration(record, r.renames.remainsOf(parent)))
			return result, "Delete", parent.Application.Spec.SyncPolicy.SyncOptions
		}
	}
	if r.options.Manual && r.options.Prune && r.options.Selected(record.Name) && !parent.Exists() {
		return removal{lifecycle: Forgotten}, "Prune", nil
	}
	result := stays(hold.NoPrune, "its parent, %s, was removed from Git without a cascading delete", record.Parent)
	if !parent.Exists() {
		result.hold.ReleasedBy("%s --prune --app %s", r.options.command("apply"), record.Name)
	}
	return result, "", nil
}

// mayGoBefore returns the sorted names of the applications for which goesBefore may be true.
func (r removalRules) mayGoBefore(ctx context.Context, s *subject) []string {
	stored, owner := r.records.stored(ctx), r.index.owner(s.name)
	names := slices.Concat(stored.Children(owner), stored.Dependents(owner))
	for _, other := range r.records.removedApps(ctx).withStep[s.record.Set] {
		if other.Step > s.record.Step {
			names = append(names, other.Name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return s.fleet.App(name) != nil })
	slices.Sort(names)
	return slices.Compact(names)
}

// goesBefore reports whether other is being removed too, and must be gone before s: it is a child of s, depends on s,
// or is in a later rollout step. A parent is always removed after its children, even if it depends on them.
func (r removalRules) goesBefore(ctx context.Context, other *state.Record, s *subject) bool {
	laterStep := other.Set != "" && other.Set == s.record.Set && other.Step > s.record.Step
	dependent := laterStep || (slices.Contains(other.Application.Spec.DependsOn, s.name) && other.Name != s.record.Parent)
	return other.Root == s.fleet.Identity && (other.Parent == s.name || dependent) && other.Name != s.name &&
		declaredApp(s.fleet, other, other.Name) == nil && r.decide(ctx, other, nil).lifecycle != Stays
}

// declaredApp returns the named application, or nil if it was removed from Git.
// If the root folder no longer has objects of its own, their application is returned empty instead of nil, so that they are pruned.
func declaredApp(f *fleet.Fleet, record *state.Record, name string) *fleet.App {
	if app := f.App(name); app != nil || !record.Implicit || record.IsBlank() {
		return app
	}
	empty := *f.Root
	empty.Digest = "empty"
	return &empty
}

// removedApp rebuilds a removed application from its record, with the current cluster and project if they are still declared.
func removedApp(f *fleet.Fleet, record *state.Record, r removal) *fleet.App {
	app := AppFromRecord(record)
	app.Digest, app.MaskedAnnotations = removalDigest, f.Config.MaskedAnnotations
	app.Parent, app.PendingSince = r.parent, r.pendingSince
	if cluster, err := f.Config.Clusters.At(record.Site); err == nil {
		app.Cluster, app.Site = cluster, cluster.Site
	}
	if project := f.Projects[record.Project.Name]; project != nil && (!project.Implicit || record.Project.Implicit) {
		app.Project = project
	}
	return app
}
