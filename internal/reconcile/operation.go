package reconcile

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/apply"
	"github.com/reconciler/reconciler/internal/backend/store"
	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// heldError interrupts a sync when a hold starts to apply, as when a window closes.
type heldError struct{ *hold.Hold }

func (e heldError) Error() string { return e.String() }

// operation is a running sync of one application. It implements apply.Supervisor.
type operation struct {
	syncer   *syncer
	recorder recorder
	plan     *diff.App
	// turn is the record's Turn when this sync began. A different Turn means that another process has taken over.
	turn int
	term store.Term
	// packs names the Secrets that hold the render, once this operation has stored it.
	packs []string
	// unfinished lists the deletions that are left to a later reconciliation.
	unfinished []object.Key
}

// sync marks the sync as running in the record, applies the plan, and records the result.
func (s *syncer) sync(ctx context.Context, plan *diff.App, release func()) Outcome {
	outcome := Outcome{Plan: plan, Hold: plan.Held()}
	o := &operation{syncer: s, recorder: s.recorder, plan: plan}
	if o.term, outcome.Err = s.engine.lease.Hold(ctx); outcome.Err != nil {
		return outcome
	}
	var record *state.Record
	outcome.Err = crash.Guard(func() (err error) {
		record, err = o.begin(ctx)
		return err
	})
	if outcome.Err != nil {
		o.term.Release()
		return outcome
	}
	if err := s.witness(ctx, plan, record); err != nil {
		outcome.Err = &apply.Interrupted{Cause: err}
		return o.end(ctx, outcome)
	}
	run := &apply.Sync{Target: s.targets, Supervisor: o, Plan: plan, Operation: record.Operation, Timeout: s.engine.Timeout, WaitForDeletions: s.options.Manual, OnWait: release}
	outcome.Synced = true
	outcome.Err = crash.Guard(func() (err error) {
		outcome.Done, err = run.Run(ctx)
		return err
	})
	o.unfinished = run.Unfinished()
	if outcome.Err != nil || !s.mayDeferFinish(plan) || !s.deferred.TryAcquire(1) {
		return o.end(ctx, outcome)
	}
	diff.DropObjects(plan.Steps)
	diff.DropObjects(outcome.Done)
	return Outcome{Plan: plan, finish: func(ctx context.Context) Outcome {
		defer s.deferred.Release(1)
		return recovering(func() Outcome { return o.end(ctx, outcome) })
	}}
}

// mayDeferFinish reports whether recording this sync's result can be queued behind other syncs, because nothing is waiting for it.
func (s *syncer) mayDeferFinish(plan *diff.App) bool {
	return s.deferred != nil && plan.Lifecycle == diff.Declared && plan.Held() == nil && !s.fleet.Awaited(plan.Name) &&
		autoRollback{s}.timeout(plan.Application) == 0 && !slices.ContainsFunc(plan.Steps, func(step diff.Step) bool { return step.Traits().External })
}

// begin makes this process the record's writer. It adds the planned objects to
// the inventory before any is written, so that a crash orphans nothing.
func (o *operation) begin(ctx context.Context) (*state.Record, error) {
	plan := o.plan
	if err := o.syncer.checkSource(ctx, plan, false); err != nil { // the Lease may have been lost since the plan was made
		return nil, err
	}
	if err := o.recorder.saveGenerated(ctx, plan); err != nil {
		return nil, err
	}
	if plan.DeletionHooks { // store the render now, so that its deletion hooks survive a crash during this sync
		if err := o.saveRender(ctx); err != nil {
			return nil, err
		}
	}
	if last := plan.Record.Operation; last != nil && !plan.Resumes {
		if err := apply.Abandon(ctx, o.syncer.targets, last, plan); err != nil {
			return nil, err
		}
	}
	record, err := o.recorder.update(ctx, plan, o.recordIntent)
	if err != nil {
		return nil, err
	}
	o.turn = record.Turn
	for _, event := range o.overrides() {
		o.recorder.announce(ctx, plan, event)
	}
	return record, nil
}

func (o *operation) recordIntent(record *state.Record) {
	plan, r := o.plan, o.recorder
	r.copyPlan(record, plan)
	r.supersede(record, plan)

	op := state.Operation{ID: strings.ToLower(rand.Text()[:10]), Revision: plan.Revision(), Started: r.actor.timestamp()}
	failed := lastFailure(plan)
	if plan.Resumes {
		op = *plan.Record.Operation
	} else if failed != nil {
		op.Revision, op.Failures = failed.Revision, failed.Failures // a later commit that left the render as it was is not to blame
	}
	op.Phase, op.Kind, op.By, op.Approved = state.Running, r.kindOf(plan), r.actor.user(), plan.ApprovedUIDs
	op.Hooks = apply.Hooks(plan, &op)
	record.Operation = &op
	setWriter(record, o.term.Name)

	if !plan.Heal && (failed == nil || failed.Failures == 0) { // an automatic retry does not restart the rollback deadline
		record.Tried = r.actor.timestamp()
	}
	record.Status = statusOf(plan, r.options)
	if plan.Approved {
		record.Approval = nil
		record.Lost = false
	}
	if plan.Lifecycle == diff.Declared {
		record.Render, record.DeletionHooks = plan.Application.Digest, plan.DeletionHooks
		record.SetPacks(record.Render, o.packs)
		r.noteDeclaration(record, plan)
	}
}

func (o *operation) saveRender(ctx context.Context) (err error) {
	if o.packs == nil {
		o.packs, err = o.recorder.saveRender(ctx, o.plan)
	}
	return err
}

// overrides returns an Event for each safeguard that a person bypassed for this sync, with an approval, --override-window or --override.
func (o *operation) overrides() (events []store.Event) {
	options, user := o.recorder.options, o.recorder.actor.user()
	if o.plan.Approved {
		approver := user
		if recorded := o.plan.Record.Approval; recorded != nil && !slices.Contains(options.Approved, o.plan.Digest) {
			approver = recorded.By
		}
		events = append(events, store.Event{Reason: "Approved", Message: o.plan.Digest + " approved by " + approver})
	}
	if why := options.OverrideWindow; why != "" {
		events = append(events, store.Event{Reason: "WindowOverridden", Message: "windows overridden by " + user + ": " + why, Warning: true})
	}
	if options.IsHotfix(o.plan.Record) {
		events = append(events, store.Event{Reason: "SuspensionOverridden", Message: "suspension overridden by " + user, Warning: true})
	}
	if root := options.Overridden; root != nil {
		events = append(events, store.Event{Reason: "SourceOverridden", Message: root.Follows.String() + " overridden by " + user, Warning: true})
	}
	return events
}

// update changes the record, if this process is still its writer.
func (o *operation) update(ctx context.Context, change func(*state.Record)) (*state.Record, error) {
	return o.recorder.store.Update(ctx, o.recorder.owner(o.plan), func(record *state.Record) error {
		if record.Turn != o.turn {
			return errTakenOver
		}
		change(record)
		return nil
	})
}

// Check runs before each write. It fails if the plan is stale, a rollback is due, or a window or suspension now holds the sync.
func (o *operation) Check(ctx context.Context) error {
	if err := o.term.Check(); err != nil {
		return err
	}
	record, err := o.recorder.store.Get(ctx, o.recorder.owner(o.plan))
	switch {
	case err != nil:
		return err
	case record.Turn != o.turn:
		return errTakenOver
	case autoRollback{o.syncer}.reason(ctx, o.plan.Application, record, false) != "":
		return errRollbackDue
	}
	h, err := o.syncer.planner.Interruption(ctx, o.plan)
	if err != nil {
		return err
	}
	if h != nil {
		return heldError{h}
	}
	return o.syncer.checkSource(ctx, o.plan, false)
}

// Confirm asks the API server whether this process is still the record's writer.
func (o *operation) Confirm(ctx context.Context) error {
	record, err := o.recorder.store.Fetch(ctx, o.recorder.owner(o.plan))
	if err == nil && record.Turn != o.turn {
		return errTakenOver
	}
	return err
}

// CheckClock checks the sync window and the Lease once more, just before a request is sent.
func (o *operation) CheckClock() error {
	if h := o.syncer.planner.ClosedWindow(o.plan); h != nil {
		return heldError{h}
	}
	return o.term.Check()
}

func (o *operation) Busy(app string) bool { return o.syncer.busy(app) }

func (o *operation) Wrote(step diff.Step, result *unstructured.Unstructured) {
	o.syncer.planner.Wrote(o.plan, step, result)
}

func (o *operation) HookDone(ctx context.Context, id string) error {
	_, err := o.update(ctx, func(record *state.Record) { record.Operation.Done = append(record.Operation.Done, id) })
	return err
}

func (o *operation) RecordRun(ctx context.Context, run state.Run) error {
	return o.syncer.recordRuns(ctx, run)
}

func (o *operation) Progress(message string) { o.syncer.engine.Progress(o.plan.Name, message) }
