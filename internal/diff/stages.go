package diff

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/destination"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
)

// planBuilder makes one application's plan. It has no rules of its own: it calls helpers such as
// objectPlanner and hookPlanner in order, and passes the steps and holds from one to the next.
type planBuilder struct {
	*subject
	plan    *App
	planner *Planner
	report  reporter
	records *recordReader

	gate    *syncGate
	prereqs *prerequisites
	runs    *runTracker
	saas    saasPlanner
	objects objectPlanner
	hooks   hookPlanner
	renames renameDetector
}

// build runs the stages of planning in order. A failed read does not stop them: it adds an error, and planApp then discards the steps.
func (b *planBuilder) build(ctx context.Context, maySkipDryRun bool) {
	blocked := b.checkGates(ctx)                      // first: if the application waits for another, a missing kind or namespace is no error
	diffs := b.compare(ctx, maySkipDryRun)            // one step for each declared object
	recovered := b.recoverLostState(ctx)              // after compare, whose live objects it reads; finds more objects to prune
	b.prune(ctx, recovered)                           // one step for each object that was removed from Git
	b.checkOtherTools(ctx)                            // needs the steps of both compare and prune
	b.addHooksAndNamespaces(ctx)                      // no step is added after this
	b.objects.confirmWrites(ctx, b.plan.Steps, diffs) // needs every deletion; before order, since diffs[i] must match Steps[i]
	b.order(ctx)                                      // from here on, the steps are in the order in which they run
	b.holdSteps(ctx)                                  // before the deletion guard, which does not count deletions that are already held
	b.requireApproval(ctx)                            // the deletion guard, and the approval that lifts its holds
	b.propagateHolds(ctx)                             // after approval, so that an approved step does not hold later ones
	b.finish(ctx, blocked)                            // last: it keeps the hooks and applies the blocked hold only if there is work left
}

func (b *planBuilder) checkGates(ctx context.Context) (blocked *hold.Hold) {
	if b.isRemoval() {
		blocked, b.prereqs.after = b.gate.checkRemoval(ctx, b.subject)
	} else {
		blocked, b.prereqs.after = b.gate.check(ctx, b.app, b.record)
	}
	return blocked
}

func (b *planBuilder) compare(ctx context.Context, maySkipDryRun bool) []*objectDiff {
	b.plan.Partial, b.plan.Resumes, b.plan.Heal = b.partial(), b.resumes(), b.heals()
	steps, diffs := b.objects.compare(ctx, maySkipDryRun && b.record.Operation == nil && !b.record.DeletionHooks)
	b.plan.Steps, b.plan.Started = steps, b.runs.started
	b.plan.DryRunSkipped = slices.ContainsFunc(diffs, func(d *objectDiff) bool { return d.dryRunSkipped })
	for _, s := range steps {
		if s.Action != Spent {
			b.plan.Inventory = append(b.plan.Inventory, s.Ref)
		}
	}
	return diffs
}

func (b *planBuilder) recoverLostState(ctx context.Context) []object.Ref {
	detector := lostStateDetector{b.subject, b.planner.target, b.planner.lister, b.records, b.report, &b.planner.lostState}
	b.plan.HasUnannotatedObjects = hasUnannotatedObjects(b.app, b.plan.Steps)
	recovered, lost := detector.detect(ctx, b.plan.Steps)
	b.plan.Lost = b.record.Lost || lost
	b.plan.FoundLoss = lost
	return recovered
}

func (b *planBuilder) prune(ctx context.Context, recovered []object.Ref) {
	p := pruner{b.subject, b.planner.target, b.records, b.report, pruneFilters{b.subject, b.records}}
	steps, stillListed := p.prune(ctx, slices.Concat(b.record.Inventory, recovered), b.plan.Steps)
	b.plan.Steps = append(b.plan.Steps, steps...)
	b.plan.Inventory = append(b.plan.Inventory, stillListed...)
	slices.SortFunc(b.plan.Inventory, func(x, y object.Ref) int { return x.Compare(y.Key) })
}

func (b *planBuilder) checkOtherTools(ctx context.Context) {
	if b.lifecycle != Forgotten && !b.clusterUnknown {
		flux{b.subject, b.planner.target, b.report}.check(ctx, b.plan.Steps)
		b.plan.Steps = append(b.plan.Steps, b.planner.argoCD.check(ctx, b.subject, b.plan.Steps, b.report)...)
	}
}

func (b *planBuilder) addHooksAndNamespaces(ctx context.Context) {
	var hooks []Step
	b.plan.Installed = isInstalled(b.record, b.plan.Steps, b.plan.Inventory)
	hooks, b.plan.DeletionHooks = b.hooks.steps(ctx, b.plan.Installed)
	b.plan.Steps = namespacePlanner{b.subject, b.planner.target, b.report}.appendSteps(ctx, append(b.plan.Steps, hooks...))
}

// order sorts the steps. It fills in plan.Created first, so that the record lists those objects in the order of their declaration.
func (b *planBuilder) order(ctx context.Context) {
	b.plan.Created = b.runs.listCreated(ctx, b.plan.Steps)
	sortSteps(b.plan.Steps)
}

func (b *planBuilder) holdSteps(ctx context.Context) {
	steps := b.plan.Steps
	b.plan.Hold = cmp.Or(holdUnselected(b.subject, steps), b.plan.Hold)
	holdDrift(b.subject, steps)
	b.runs.holdQueued(ctx, steps)
	b.saas.spareTwins(ctx, steps)
	holdLocked(steps)
	b.plan.Lost = holdLostState(steps, b.plan.Lost, b.record.Created, len(b.plan.Inventory) == 0)
}

// guardDeletions holds the deletions that need approval. It returns the renamed files and vanished APIs that make them look accidental.
func (b *planBuilder) guardDeletions(ctx context.Context) lostfiles.Found {
	lost := b.renames.lostFiles(b.subject, b.plan.Steps)
	guard := deletionGuard{b.subject, func() int { return b.planner.deletions.count(ctx, b) }}
	b.plan.Pending = guard.hold(b.plan.Steps, cmp.Or(describeLosses(lost.Losses), b.confirmRemoval))
	return lost
}

func (b *planBuilder) requireApproval(ctx context.Context) {
	lost := b.guardDeletions(ctx)
	a := approver{b.subject}.approve(b.plan.Steps)
	b.plan.Digest, b.plan.Approved, b.plan.ApprovedUIDs = a.digest, a.approved, a.uids
	b.plan.Hold = cmp.Or(a.hold, b.plan.Hold)
	b.plan.HasLosses = len(lost.Losses)+len(b.lostDeclaration.Losses) > 0
	b.plan.Footprint, b.plan.DeclaredIn = b.renames.footprints(b.subject, b.plan.Steps, lost, a.approved)
}

func (b *planBuilder) propagateHolds(ctx context.Context) {
	b.saas.holdInUse(ctx, b.plan.Steps)
	holdDisplacing(b.plan.Steps)
	holdSaaSDependents(b.plan.Steps)
	b.saas.holdConsumers(ctx, b.plan.Steps)
	holdLaterStages(b.plan.Steps, b.isRemoval())
}

func (b *planBuilder) finish(ctx context.Context, blocked *hold.Hold) {
	b.plan.Steps = b.hooks.keepIfDue(ctx, b.plan.Steps, len(b.plan.Inventory) == 0)
	if b.plan.hasWork() || b.plan.Held().Blocks() {
		b.plan.Hold = cmp.Or(blocked, b.prereqs.hold, b.plan.Hold)
		slices.Sort(b.prereqs.after)
		b.plan.After = slices.Compact(b.prereqs.after)
	}
	if b.options.Preview && b.lifecycle == Declared {
		b.report.add(b.planner.Orphans(ctx, b.app)...)
	}
}

// newBuilder decides the application's Lifecycle, and creates its planBuilder. It returns nil if the name is neither declared nor recorded.
func (p *Planner) newBuilder(ctx context.Context, name string, onWait func()) (*planBuilder, error) {
	record, err := p.records.Get(ctx, p.index.owner(name))
	if err != nil {
		return nil, err
	}
	plan := &App{Name: name, Application: declaredApp(p.fleet, record, name), Record: record, Lifecycle: Declared}
	s := &subject{name: name, record: record, fleet: p.fleet, index: p.index, options: p.options}
	report := reporter{name, &plan.Findings}
	records := &recordReader{store: p.records, index: p.index, adopt: p.options.Adopt, report: report, removed: &p.removed}
	renames := renameDetector{p.fleet, p.index, report}
	removals := removalRules{p.index, p.options, records, renames}
	gate := &syncGate{p.fleet, p.options, p.options.Now(), p.controls, p.health, records, removals, map[*fleet.App]bool{}}
	switch {
	case plan.Application != nil:
		plan.Findings = slices.Clone(plan.Application.Findings)
		plan.Suspension = gate.rootSuspension(ctx, record)
	case record.Exists():
		record = withLostInventory(ctx, record, records, p.lister)
		plan.Record, s.record = record, record
		r := removals.decide(ctx, record, nil)
		plan.Application, plan.Lifecycle, plan.Hold = removedApp(p.fleet, record, r), r.lifecycle, r.hold
		s.confirmRemoval, s.lostDeclaration = r.confirm, r.lost
		if r.lifecycle == Stays {
			plan.Inventory = record.Inventory
		}
	default:
		return nil, nil
	}
	s.app, s.lifecycle = plan.Application, plan.Lifecycle
	plan.Commit = p.fleet.CommitOf(s.app)
	if !plan.Failed() {
		s.as = admit(s, report)
		plan.As = s.as
	}

	owners := ownership{s, records, gate, report}
	prereqs := &prerequisites{subject: s, target: p.target, comparer: p.comparer, gate: gate, report: report, onWait: onWait, known: map[object.Key]prerequisite{}}
	runs := &runTracker{subject: s, target: p.target, records: records, gate: gate, report: report}
	saas := saasPlanner{s, p.target, gate, owners, prereqs, report, onWait}
	return &planBuilder{
		subject: s, plan: plan, planner: p, report: report, records: records, gate: gate, prereqs: prereqs, runs: runs, saas: saas, renames: renames,
		objects: objectPlanner{s, p.target, p.comparer, owners, runs, prereqs, saas, report, onWait},
		hooks:   hookPlanner{s, p.target, records, owners, prereqs, report},
	}, nil
}

// admit adds an error if the application may not use its destination or its project. It returns the service account to impersonate, or "".
func admit(s *subject, report reporter) (as string) {
	if s.lifecycle == Stays || (s.record.IsBlank() && s.isRemoval()) {
		return ""
	}
	app, last := s.app, s.record.Project
	switch refusal := s.fleet.Config.Refuses(app.Spec.Destination); {
	case refusal != "" && s.lifecycle == Deleted && !s.record.Implicit:
		report.failf("its objects are on the management cluster, and %s", refusal)
	case app.Project == nil || app.Project.Findings.Failed():
		report.failf("project %s cannot be used", app.ProjectName())
	case app.Project.Implicit && last.Name == app.Project.Name && !last.Implicit && s.fleet.Isolation().MayHideProjects():
		report.failf("project %s is no longer declared, and an error elsewhere may be hiding it", last.Name)
	default:
		var found bool
		as, found = app.Project.ServiceAccount(app.Spec.Destination)
		if !found {
			report.failf("project %s has no service account for its destination", app.Project.Name)
		}
	}
	return as
}

// reachCluster checks that the application's cluster answers, and reports whether planning can go on.
// An application that is being removed can go on even if its cluster is no longer configured.
func (b *planBuilder) reachCluster(ctx context.Context) bool {
	if b.lifecycle == Forgotten {
		return true
	}
	_, err := b.planner.target.Reach(ctx, b.app.Site)
	b.clusterUnknown = b.isRemoval() && errors.Is(err, destination.ErrUnknown)
	if !b.clusterUnknown {
		b.report.failOn(err)
	}
	return !b.plan.Failed()
}
