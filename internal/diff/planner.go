package diff

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/base/isolate"
	"github.com/reconciler/reconciler/internal/base/tags"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Target reads live objects and predicts writes.
type Target interface {
	Get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error)
	Plan(ctx context.Context, batch target.Batch) []target.Result
	HealthOf(ctx context.Context, refs []object.Ref) target.Health
	// ListMetadata lists the objects of every kind in a namespace.
	ListMetadata(ctx context.Context, site object.Site, namespace string) ([]*unstructured.Unstructured, error)
	Reach(ctx context.Context, site object.Site) (version string, err error)
	Serves(ctx context.Context, ref object.Ref) (bool, error)
	// IsUnserved reports whether ref's kind has a CRD but is not served. Its objects may then still exist, but cannot be read.
	IsUnserved(ctx context.Context, ref object.Ref) (bool, error)

	// Dependents maps each stored SaaS object to the objects that depend on it.
	Dependents(ctx context.Context) (map[object.Key][]object.Key, error)
	// Twins returns the other SaaS Resources whose stored state points to the same remote object as key's.
	Twins(ctx context.Context, key object.Key) ([]object.Key, error)
}

// Records reads what earlier syncs have recorded. *store.Store implements it.
type Records interface {
	Get(ctx context.Context, app object.Owner) (*state.Record, error)
	Index(ctx context.Context) (*state.Index, error)
	Render(ctx context.Context, app object.Owner, digest string) ([]object.Object, error)
	Root(ctx context.Context, identity string) (*state.Root, error)
	// Witnessed reports whether an application is known to have had a record, even if the record is gone.
	Witnessed(ctx context.Context, app object.Owner) (bool, error)
	Namespace() string
}

// Options says what kind of sync is planned.
type Options struct {
	// Selected picks the applications to plan. Unselected applications still protect the objects that they declare.
	Selected func(app string) bool
	Now      func() time.Time
	// Manual is true for a command, and false in the controller.
	Manual bool
	// SkipDetails saves work on plans that no person reads, as in the controller.
	// The planner then skips the dry run if the whole plan is one update, and stops at the first dependency that is not ready.
	SkipDetails bool
	// Preview is for a plan that is only shown, as by "reconciler diff". It tolerates reads that RBAC denies, and reports orphaned objects.
	Preview bool
	// Sandbox says that the clusters are throwaway ones. They lack the CRDs that were installed some other way.
	Sandbox bool
	// Unrecorded says that RBAC denies reading the records, so a missing record does not mean lost state.
	Unrecorded bool
	// Trust lets a preview run OpenTofu providers and modules that no sync has used yet.
	Trust bool
	// Hooks runs the hooks even if nothing has changed.
	Hooks bool
	// Rollback says that the plan restores an earlier render. It runs no hooks, and ignores suspensions and dependencies.
	Rollback bool

	// Objects, if not empty, limits the sync to the matching objects.
	Objects      []object.Pattern
	Prune, Adopt bool
	// Approved lists the approval digests given with --approve.
	Approved []string
	// OverrideWindow, if set, is the user's reason for ignoring sync windows.
	OverrideWindow string
	// Overridden is the root's record, and is set when --override applies a source other than the one that the controller syncs.
	// The sync windows and deletion guards that the controller last loaded then apply too.
	Overridden *state.Root
	// Hotfixes names the applications that sync in spite of a suspension, unless that began after HotfixAt.
	Hotfixes []string
	HotfixAt time.Time
	// Resumed plans as if no application were suspended or rolled back.
	Resumed bool
	// Source holds the arguments that name the root on the command line.
	Source string
}

// command returns the start of a command that reads the same root, such as "reconciler apply clusters/production".
func (o *Options) command(verb string) string {
	return strings.TrimSpace("reconciler " + verb + " " + o.Source)
}

// IsHotfix reports whether the sync passes the application's suspension.
func (o *Options) IsHotfix(record *state.Record) bool {
	return slices.Contains(o.Hotfixes, record.Name) && record.Suspension.Active(o.Now()) && !record.Suspension.At.After(o.HotfixAt)
}

// tolerates reports whether planning can go on after a failed read. That is so only in a preview, and only if RBAC denied the read.
func (o *Options) tolerates(err error) bool { return o.Preview && errors.Is(err, target.ErrDenied) }

// Planner plans the applications of one fleet, and holds what their plans share. It is safe for concurrent use.
type Planner struct {
	fleet   *fleet.Fleet
	target  Target
	records Records
	options *Options

	index     *fleetIndex
	comparer  comparer
	controls  controls
	health    *healthChecker
	lister    *namespaceLister
	argoCD    *argoCD
	lostState lostStateCache
	deletions deletionCounter
	removed   atomic.Pointer[removedApps]
}

// NewPlanner indexes a fleet. The cache may come from an earlier planner.
func NewPlanner(f *fleet.Fleet, t Target, records Records, cache *Cache, options Options) *Planner {
	return newPlanner((*fleetIndex)(nil).next(f, options.Overridden), t, records, cache, options)
}

// For returns a planner for another fleet of the same root, or with other options. It indexes only the applications that differ.
func (p *Planner) For(f *fleet.Fleet, t Target, options Options) *Planner {
	return newPlanner(p.index.next(f, options.Overridden), t, p.records, p.comparer.cache, options)
}

func newPlanner(index *fleetIndex, t Target, records Records, cache *Cache, options Options) *Planner {
	f := index.fleet
	lister := &namespaceLister{target: t}
	return &Planner{
		fleet: f, target: t, records: records, options: &options, index: index, lister: lister,
		comparer: comparer{index, t, cache},
		controls: controls{index, &options},
		health:   &healthChecker{fleet: f, target: t, records: records},
		argoCD:   &argoCD{fleet: f, target: t, lister: lister},
	}
}

// Known returns the names of the applications that are declared or recorded.
func (p *Planner) Known(ctx context.Context) ([]string, error) {
	stored, err := p.records.Index(ctx)
	if err != nil {
		return nil, err
	}
	names := append(p.fleet.Names(), stored.Names(p.fleet.Identity)...)
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Plan plans all selected applications.
func (p *Planner) Plan(ctx context.Context) (*Plan, error) {
	names, err := p.Known(ctx)
	if err != nil {
		return nil, err
	}
	return p.PlanOf(ctx, names)
}

// PlanOf plans the named applications that are also selected.
func (p *Planner) PlanOf(ctx context.Context, names []string) (*Plan, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !p.options.Selected(name) })
	apps := make([]*App, len(names))
	var planning errgroup.Group
	semaphores := map[object.Site]chan struct{}{} // one for each cluster, so that a slow cluster delays no other
	for i, name := range names {
		site := cmp.Or(p.fleet.App(name), p.fleet.Root).Site
		if semaphores[site] == nil {
			semaphores[site] = make(chan struct{}, parallelism)
		}
		semaphore := semaphores[site]
		planning.Go(func() (err error) {
			semaphore <- struct{}{}
			defer func() { <-semaphore }()
			apps[i], err = p.App(ctx, name, func() {})
			return err
		})
	}
	if err := planning.Wait(); err != nil {
		return nil, err
	}
	apps = slices.DeleteFunc(apps, func(a *App) bool { return a == nil })
	liftOrderingHolds(apps)
	return &Plan{Root: p.fleet.Identity, Commit: p.fleet.Commit, Apps: apps, Findings: p.fleet.Findings}, ctx.Err()
}

// liftOrderingHolds clears the dependency or sync wave hold of each application that waits only for applications which this plan syncs.
// Applications in a cycle stay held, so the others can always be synced in the order that App.After gives.
func liftOrderingHolds(apps []*App) {
	syncs := map[string]bool{}
	for progress := true; progress; {
		progress = false
		for _, a := range apps {
			if (a.Hold.Is(hold.Dependency) || a.Hold.Is(hold.Wave)) && !slices.ContainsFunc(a.After, func(name string) bool { return !syncs[name] }) {
				a.Hold = nil
			}
			if !syncs[a.Name] && a.Hold == nil && !a.Failed() && a.Finishes() {
				syncs[a.Name], progress = true, true
			}
		}
	}
}

// App plans one application, or returns nil if the name is neither declared nor recorded.
// An error means that the application's record cannot be read. Any other failure is a finding in the plan.
// onWait is called when the plan waits for OpenTofu or a slow jq expression, so that the caller can free its worker.
func (p *Planner) App(ctx context.Context, name string, onWait func()) (*App, error) {
	plan, err := p.planApp(ctx, name, p.options.SkipDetails, onWait)
	if plan != nil && plan.DryRunSkipped && !plan.isOneUpdate() {
		return p.planApp(ctx, name, false, onWait)
	}
	return plan, err
}

func (p *Planner) planApp(ctx context.Context, name string, maySkipDryRun bool, onWait func()) (*App, error) {
	b, err := p.newBuilder(ctx, name, onWait)
	if b == nil {
		p.comparer.cache.Forget(name)
		return nil, err
	}
	plan := b.plan
	if p.fleet.IsQueued(name) || (p.fleet.Unfinished() && !b.mayBeUncontested()) {
		return b.postpone(), nil
	}
	if plan.Application.Pending() {
		plan.Findings = nil
		plan.Hold = cmp.Or(plan.Hold, hold.New(hold.Rendering, "%v", background.ErrPending))
		return plan, nil
	}
	ctx = isolate.WithOwner(ctx, plan.Application.ProjectName())
	crashed := crash.Catch(func() {
		if !plan.Failed() && plan.Lifecycle != Stays && b.reachCluster(ctx) {
			b.build(ctx, maySkipDryRun)
		}
	})
	if crashed != nil {
		b.report.failf("%v", crashed)
	}
	if p.fleet.Unfinished() && !b.isUncontested() {
		return b.postpone(), nil
	}
	// Any error discards all steps, because steps planned from a failed read could delete what is still wanted.
	if plan.Failed() {
		plan.Steps, plan.Hold, plan.Digest = nil, nil, ""
	}
	return plan, nil
}

// StillPrunesAs reports whether this planner would prune as the earlier plan does, with no new deletion and no new hold.
// If so, a slow sync can go on after a new commit instead of starting again. It does not compare the declared objects.
func (p *Planner) StillPrunesAs(ctx context.Context, earlier *App) bool {
	b, _ := p.newBuilder(ctx, earlier.Name, nil) // the next reconciliation reports a record that cannot be read
	if b == nil || p.fleet.Unfinished() || b.plan.Failed() || p.fleet.IsRendering(b.app) || b.lifecycle != earlier.Lifecycle || b.app.Fingerprint() != earlier.Application.Fingerprint() {
		return false
	}
	if b.isRemoval() {
		if blocked, _ := b.gate.checkRemoval(ctx, b.subject); blocked != nil {
			return false
		}
	}
	b.prune(ctx, nil)
	b.guardDeletions(ctx)
	return !b.plan.Failed() && !slices.ContainsFunc(b.plan.Steps, func(s Step) bool { return !earlier.covers(s) })
}

// DeclaredBy returns the applications that declare an object.
func (p *Planner) DeclaredBy(key object.Key) []string { return p.index.declaredBy(key) }

// AppsOn returns the names of the applications that go to a cluster.
func (p *Planner) AppsOn(site object.Site) []string {
	return p.index.apps.Names(tags.Of(isOnSite, site.Cluster, site.Via))
}

// ChangedSince returns the applications whose declarations or objects differ
// from an earlier planner's, and the applications that share an object with them.
func (p *Planner) ChangedSince(last *Planner) (names []string) {
	shared := map[object.Key]bool{}
	for was, is := range fleet.Changes(last.fleet, p.fleet) {
		// A file that has only moved changes no object, but the record must have its new name, or its next move goes unnoticed.
		if was != nil && is != nil && isSame(was, is) && p.fleet.Files().SameNames(is, last.fleet.Files(), was) {
			continue
		}
		names = append(names, cmp.Or(was, is).Name)
		for _, ref := range slices.Concat(cmp.Or(was, is).Index().Refs, cmp.Or(is, was).Index().Refs) {
			if !shared[ref.Key] && (p.index.isShared(ref.Key) || last.index.isShared(ref.Key)) {
				shared[ref.Key] = true
				names = append(names, p.DeclaredBy(ref.Key)...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isSame(was, is *fleet.App) bool {
	return was.Fingerprint() == is.Fingerprint() && slices.Equal(was.Findings, is.Findings) && is.SameParentage(was) &&
		was.Generated.Digest == is.Generated.Digest && was.Pending() == is.Pending()
}

// AffectedBy returns the applications to plan again when a live object changes, besides the object's owner.
func (p *Planner) AffectedBy(key object.Key) []string {
	if key == argoController(p.fleet.ArgoNamespace).Key {
		return p.fleet.Names()
	}
	names := append(p.DeclaredBy(key), p.index.saas.readers[key]...)
	if key.IsNamespace() {
		names = append(names, p.index.apps.Names(key.Tag(createsNamespace))...)
	}
	if key == argoApplication(p.fleet.ArgoNamespace, key.Name).Key && p.fleet.App(key.Name) != nil {
		names = append(names, key.Name)
	}
	return names
}
