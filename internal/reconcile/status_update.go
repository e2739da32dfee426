package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reconciler/reconciler/internal/apply"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// briefRender is how long a render may take before the status shows it as in progress. A shorter render is not worth two writes of the record.
const briefRender = 2 * time.Second

// maxListed bounds each list in a status.
const maxListed = 50

// recordPending handles an application that is still being rendered. It changes only the status in its record.
func (s *syncer) recordPending(ctx context.Context, plan *diff.App) Outcome {
	if left := briefRender - time.Since(plan.Application.PendingSince); left > 0 && !s.options.Manual {
		return Outcome{Plan: plan, retryAt: s.engine.Now().Add(left)}
	}
	_, err := s.recorder.update(ctx, plan, func(record *state.Record) {
		if !record.Exists() {
			s.recorder.setDeclaration(record, plan)
			record.Suspension = plan.Suspension
		}
		record.Status = state.Status{Sync: state.Unknown, Hold: plan.Hold}
	})
	return Outcome{Plan: plan, Hold: plan.Hold, Err: err}
}

// recordStatus records what a plan found, when there is no sync to run. An unchanged record is not written.
func (s *syncer) recordStatus(ctx context.Context, plan *diff.App, status state.Status) error {
	// A refused apply of the wrong folder must not leave a second application of the same name.
	if s.options.Manual && plan.Failed() && !plan.Record.Exists() {
		return nil
	}
	live := alreadyLive(plan)
	var packs []string
	if live {
		var err error
		if packs, err = s.saveLiveRender(ctx, plan); err != nil {
			return err
		}
	}
	record, err := s.recorder.update(ctx, plan, func(record *state.Record) {
		s.recorder.copyPlan(record, plan)
		record.Status = status
		record.Writer = ""
		s.recorder.noteHeld(record)
		if live {
			s.recorder.markSynced(record, plan)
			record.SetPacks(plan.Application.Digest, packs)
		}
	})
	if err != nil {
		return err
	}
	s.recorder.announceStatus(ctx, plan, status)
	return s.witness(ctx, plan, record)
}

// alreadyLive reports whether every object of a render is live, so that it counts as synced without a sync.
// An application that may not sync now does not count while it has something to delete.
func alreadyLive(plan *diff.App) bool {
	return plan.Lifecycle == diff.Declared && !plan.Failed() && !plan.Resumes && !plan.Partial &&
		!slices.ContainsFunc(plan.Steps, func(s diff.Step) bool { return s.Writes() || s.Runs() || (s.Changes() && plan.Hold != nil) })
}

// saveLiveRender stores the render and its generated values, for an application that needs no sync because the cluster already matches.
// It also removes the finalizers from the hooks of an unfinished sync.
func (s *syncer) saveLiveRender(ctx context.Context, plan *diff.App) (packs []string, _ error) {
	if op := plan.Record.Operation; op != nil {
		if err := apply.Abandon(ctx, s.targets, op, plan); err != nil {
			return nil, err
		}
	}
	if err := s.recorder.saveGenerated(ctx, plan); err != nil {
		return nil, err
	}
	return s.recorder.saveRender(ctx, plan)
}

// witness stores a marker outside the state namespace that says that the application has a record, so that a lost record is noticed.
// Call it after the record is written. In the other order, a crash in between would look like a lost record.
func (s *syncer) witness(ctx context.Context, plan *diff.App, record *state.Record) error {
	if !plan.HasUnannotatedObjects || record.IsBlank() || s.engine.SaaS.Skip {
		return nil
	}
	return s.engine.store.Witness(ctx, record.Owner())
}

// statusOf describes an application before its plan is carried out.
func statusOf(plan *diff.App, options diff.Options) state.Status {
	if plan.Failed() {
		return state.Status{Sync: state.Unknown, Error: plan.Findings.Summary()}
	}
	status := statusAfterSync(plan)
	if op := lastFailure(plan); op != nil && plan.Runs() {
		status.Error = op.Error
		if outOfRetries(plan, options) {
			status.Error += fmt.Sprintf(" (tried %d times; push a fix, or retry with reconciler resume %s)", op.Failures, plan.Name)
		}
	}
	if plan.Lifecycle == diff.Declared && plan.Differs() {
		status.Sync = state.OutOfSync
		status.Differing = keysOf(plan, diff.Step.Changes)
	}
	return status
}

// statusAfterSync describes an application once every step that is not held has run.
func statusAfterSync(plan *diff.App) state.Status {
	status := state.Status{Sync: state.Synced, Hold: plan.Held(), Differing: keysOf(plan, func(s diff.Step) bool { return s.Changes() && s.Hold != nil })}
	warnings := warningsOf(plan)
	status.Warnings = warnings[:min(len(warnings), maxListed)]
	if plan.Lifecycle != diff.Declared {
		status.Sync = state.Undeclared
	} else if status.Hold != nil {
		status.Sync = state.OutOfSync
	}
	// Under another hold, the progress of those applications causes no new plan, so the list would go stale.
	if plan.Hold.Is(hold.Dependency) || plan.Hold.Is(hold.Wave) {
		status.After = plan.After[:min(len(plan.After), maxListed)]
	}
	if plan.Approved {
		return status
	}
	status.Digest = plan.Digest
	for _, s := range plan.Steps {
		if s.Hold.Is(hold.Approval) {
			status.Held = append(status.Held, s.ReportedAction().Verb()+" "+s.String())
			status.Vanished = status.Vanished || (s.Forecast != nil && s.Forecast.Vanished)
		}
	}
	if extra := len(status.Held) - maxListed; extra > 0 {
		status.Held = append(status.Held[:maxListed], fmt.Sprintf("and %d more", extra))
	}
	return status
}

func keysOf(plan *diff.App, matches func(diff.Step) bool) (keys []object.Key) {
	for _, s := range plan.Steps {
		if matches(s) && len(keys) < maxListed {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

func warningsOf(plan *diff.App) (warnings []string) {
	for _, f := range plan.Findings.Sorted() {
		if f.Severity == finding.Warning {
			warnings = append(warnings, f.String())
		}
	}
	for _, s := range plan.Steps {
		if s.Stray {
			warnings = append(warnings, s.String()+": "+s.Reason)
		}
	}
	return warnings
}
