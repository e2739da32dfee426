package reconcile

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/reconciler/reconciler/internal/backend/resourcetree"
	"github.com/reconciler/reconciler/internal/backend/router"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Inspector reads the status of applications from their records and the clusters. It does not need Git.
type Inspector struct{ engine *Engine }

// Inspector returns the engine's inspector.
func (e *Engine) Inspector() Inspector { return Inspector{e} }

// connect reads the settings and cluster Secrets in the Argo CD namespace, and returns the settings and a router to those clusters.
func (in Inspector) connect(ctx context.Context) (*fleet.Config, *router.Router, error) {
	live, err := in.engine.Live(ctx)
	if err != nil {
		return nil, nil, err
	}
	config := live.Config()
	return config, in.engine.targetsOf(config), nil
}

// Status answers "why is my change not live?" for one application.
type Status struct {
	Record *state.Record
	// Health is read from the cluster now. The other fields reflect the last reconciliation.
	Health target.Health
	// Cause is a hold's cause, "error", "syncing", "paused" or "unhealthy", or "" if all is well.
	// Reason explains it, and Release is the command to run next, if any.
	Cause, Reason, Release string
	Hold                   *hold.Hold
	Resumable              bool
	// Stale says that the application has a controller, and that none is running. All but Health may then be out of date.
	Stale bool
	// Stuck says that it waits for another application, which waits for a person or a window.
	Stuck bool
	// Orphans and Tree are set only in a detailed status.
	Orphans finding.List
	Tree    []*resourcetree.Node
}

// Overview is the status of some applications, and of the roots that a controller syncs.
type Overview struct {
	Roots []RootStatus
	Apps  []Status
}

// Overview returns the status of the given applications. With detail, each status also has the resource tree and the orphaned objects.
func (in Inspector) Overview(ctx context.Context, records []*state.Record, detail bool) (*Overview, error) {
	roots, err := in.Roots(ctx)
	if err != nil {
		return nil, err
	}
	_, targets, err := in.connect(ctx)
	if err != nil {
		return nil, err
	}
	return in.overview(ctx, roots, targets, records, detail, func(r *state.Record) target.Health { return targets.HealthOf(ctx, r.OnCurrentCluster()) })
}

func (in Inspector) overview(ctx context.Context, roots []RootStatus, targets *router.Router, records []*state.Record, detail bool, healthOf func(*state.Record) target.Health) (*Overview, error) {
	overview := &Overview{Roots: roots, Apps: make([]Status, len(records))}
	var group errgroup.Group
	group.SetLimit(512)
	for i, record := range records {
		group.Go(func() (err error) {
			overview.Apps[i], err = in.status(ctx, targets, record, healthOf(record), detail)
			overview.Apps[i].Stale = slices.ContainsFunc(roots, func(root RootStatus) bool { return root.Identity == record.Root && root.neglects(record.Name) })
			return err
		})
	}
	return overview, group.Wait()
}

func (in Inspector) status(ctx context.Context, targets *router.Router, record *state.Record, health target.Health, detail bool) (Status, error) {
	root, err := in.engine.store.Root(ctx, record.Root)
	if err != nil {
		return Status{}, err
	}
	if len(record.Inventory) == 0 && record.Status.Sync == state.Unknown {
		health = target.Health{Status: target.Unknown, Object: "application " + record.Name, Message: "it has never been applied"}
	}
	s := Status{Record: record, Health: withExpired(health, record), Hold: in.holdOf(record), Resumable: in.engine.Controls().Resumable(record)}
	s.explain(root)
	s.Stuck = (s.Hold.Is(hold.Dependency) || s.Hold.Is(hold.Wave)) && in.waitsForHeld(ctx, record, map[string]bool{})
	if detail {
		s.Tree = treeOf(ctx, targets, record)
		for _, n := range s.Tree {
			n.Differs = slices.Contains(record.Status.Differing, n.Key)
		}
		s.addFailingPod()
	}
	if detail && record.Project.Spec.OrphanedResources != nil {
		f, err := in.engine.recordedFleet(ctx, record.Root)
		if err != nil {
			return s, err
		}
		s.Orphans = in.engine.newSyncer(f, Request{}.manual(in.engine.Now)).planner.Orphans(ctx, diff.AppFromRecord(record))
	}
	return s, nil
}

// waitsForHeld reports whether an application waits, directly or not, for one that will not go on by itself.
func (in Inspector) waitsForHeld(ctx context.Context, record *state.Record, seen map[string]bool) bool {
	return slices.ContainsFunc(record.Status.After, func(name string) bool {
		if seen[name] {
			return false
		}
		seen[name] = true
		other, err := in.engine.store.Get(ctx, object.Owner{Root: record.Root, App: name})
		if err != nil {
			return false
		}
		h := in.holdOf(other)
		return other.Failure() != "" || (h != nil && !passes(h)) || in.waitsForHeld(ctx, other, seen)
	})
}

// passes reports whether a hold ends by itself, as other work goes on.
func passes(h *hold.Hold) bool {
	return h.Is(hold.Dependency) || h.Is(hold.Wave) || h.Is(hold.Rendering) || h.Is(hold.Deleting)
}

// treeOf returns the tree of an application's objects, followed by the hooks of a sync that is running or has failed,
// and those of an earlier one that still run.
func treeOf(ctx context.Context, targets *router.Router, record *state.Record) []*resourcetree.Node {
	refs := record.OnCurrentCluster()
	var hooks, current []object.Ref
	if op := record.Operation; op != nil {
		current = op.Hooks
	}
	for _, hook := range slices.Concat(current, record.Abandoned) {
		if !slices.Contains(refs, hook) && !slices.Contains(hooks, hook) {
			hooks = append(hooks, hook)
		}
	}
	return slices.DeleteFunc(resourcetree.Build(ctx, targets, slices.Concat(refs, hooks)), func(n *resourcetree.Node) bool {
		n.Hook = slices.Contains(hooks, n.Ref)
		return n.Hook && (n.Health.Status == target.Missing || (!slices.Contains(current, n.Ref) && n.Health.Status != target.Progressing))
	})
}

// withExpired corrects health for Jobs that were deleted after their TTL: they are not Missing, and one that failed stays Degraded.
func withExpired(health target.Health, record *state.Record) target.Health {
	created := record.Created.ByKey()
	lasts := func(ref object.Ref) bool { return created[ref.Key].Digest == "" }
	if health.Status == target.Missing && !slices.ContainsFunc(record.OnCurrentCluster(), lasts) {
		health = target.Health{Status: target.Healthy}
	}
	return health.Worse(record.Created.Health())
}

// holdOf returns an application's current hold, or nil.
// It checks for a suspension or a rollback before it uses the stored status, since a person may have set one after the last reconciliation.
func (in Inspector) holdOf(record *state.Record) *hold.Hold {
	last := record.Status.Hold
	if last != nil && !last.Until.IsZero() && last.Until.Before(in.engine.Now()) {
		last = nil
	}
	return cmp.Or(record.Suspended(in.engine.Now()), record.Pinned(record.Declared), last)
}
