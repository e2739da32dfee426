package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/apply"
	"github.com/reconciler/reconciler/internal/backend/store"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// end records the result of a sync, even during a shutdown, and lets other processes write the record again.
func (o *operation) end(ctx context.Context, outcome Outcome) Outcome {
	defer o.term.Release()
	ctx, cancel := shutdownContext(ctx)
	defer cancel()
	if outcome.Err != nil && !interrupted(outcome.Err) {
		o.syncer.engine.diffCache.Forget(o.plan.Name)
		if o.plan.DryRunSkipped { // the write had no dry run, so plan again with one, which reports a rejected object as a finding
			return Outcome{Plan: o.plan, Err: cmp.Or(o.undoBegin(ctx), errStaleRecord)}
		}
	}
	if interrupted(outcome.Err) && errors.Is(outcome.Err, context.Canceled) {
		outcome.Err = &apply.Interrupted{Cause: stoppedError{outcome.Err}}
	}
	err := o.recordResult(ctx, outcome.Done, outcome.Err)
	if held, ok := errors.AsType[heldError](outcome.Err); ok {
		outcome.Hold, outcome.Paused, outcome.Err = held.Hold, true, nil
	}
	outcome.Err = errors.Join(outcome.Err, err)
	return outcome
}

// stoppedError words the cancellation of a sync for people.
type stoppedError struct{ cause error }

func (stoppedError) Error() string   { return "its process was stopped during the sync" }
func (e stoppedError) Unwrap() error { return e.cause }

func interrupted(err error) bool {
	_, is := errors.AsType[*apply.Interrupted](err)
	return is
}

// undoBegin reverts what begin wrote to the record. It is for a sync whose only write failed, and which therefore changed nothing.
func (o *operation) undoBegin(ctx context.Context) error {
	last := o.plan.Record
	_, err := o.update(ctx, func(record *state.Record) {
		setWriter(record, "")
		record.Operation = nil
		record.Render, record.Tried, record.DeletionHooks = last.Render, last.Tried, last.DeletionHooks
	})
	return err
}

func (o *operation) recordResult(ctx context.Context, done []diff.Step, syncErr error) error {
	plan, r := o.plan, o.recorder
	removed := syncErr == nil && plan.IsRemoval() && plan.Finishes()
	var err error
	if removed && leavesTrackedObjects(plan) {
		err = r.store.RecordForgotten(ctx, r.owner(plan))
	} else if !removed && syncErr == nil {
		err = o.saveRender(ctx) // the render is stored after the sync, so that storing it does not delay the writes
	}
	if err != nil { // leave the sync paused, so that the next reconciliation tries again
		return errors.Join(err, o.recordResult(ctx, done, &apply.Interrupted{Cause: err}))
	}
	if removed {
		if !plan.Record.Implicit { // the root is still there; its record only held an error that is now fixed
			r.announce(ctx, plan, store.Event{Reason: "Removed", Message: "removed by " + r.actor.user() + tally(done)})
			o.Progress("application removed")
		}
		return r.store.Forget(ctx, r.owner(plan))
	}

	var event store.Event
	record, err := o.update(ctx, func(record *state.Record) {
		setWriter(record, "")
		record.Operation.Ended = r.actor.timestamp()
		record.SetPacks(plan.Application.Digest, o.packs)
		for _, s := range done {
			if s.Created != nil {
				record.Created = record.Created.With(*s.Created)
			}
		}
		earlier := noteLanded(record, done)
		switch {
		case interrupted(syncErr):
			event = markPaused(record, syncErr)
		case syncErr != nil:
			event = o.markFailed(record, done, syncErr)
		default:
			event = o.markSucceeded(record, done, earlier)
		}
	})
	if err != nil {
		return err
	}
	r.announce(ctx, plan, event)
	if syncErr == nil {
		r.announceStatus(ctx, plan, record.Status)
	}
	return nil
}

// leavesTrackedObjects reports whether a removal may leave objects that have the application's tracking annotation.
func leavesTrackedObjects(plan *diff.App) bool {
	return (plan.Lifecycle == diff.Forgotten && !plan.Record.IsBlank()) || slices.ContainsFunc(plan.Steps, func(s diff.Step) bool { return s.Action == diff.Keep })
}

// noteLanded adds the finished writes of a sync to Record.Partly. It returns how many writes earlier attempts at that render had finished.
func noteLanded(record *state.Record, done []diff.Step) (earlier int) {
	op := record.Operation
	var landed []string
	if record.Partly != nil && record.Partly.Digest == op.Digest {
		landed = slices.Clone(record.Partly.Landed)
	}
	earlier = len(landed)
	for _, s := range done {
		if !s.Changes() || s.Untracked || len(landed) == maxListed {
			continue
		}
		if text := s.ReportedAction().Past() + " " + s.String(); !slices.Contains(landed, text) {
			landed = append(landed, text)
		}
	}
	if len(landed) > 0 && (op.Digest != record.Synced.Digest || record.Partly != nil) {
		record.Partly = &state.Partly{Revision: op.Revision, Landed: landed}
	}
	return earlier
}

func markPaused(record *state.Record, cause error) store.Event {
	record.Operation.Phase = state.Paused
	record.Status.Error = ""
	if held, ok := errors.AsType[heldError](cause); ok {
		record.Status.Hold = held.Hold
	}
	return store.Event{Reason: "SyncPaused", Message: cause.Error()}
}

func (o *operation) markFailed(record *state.Record, done []diff.Step, cause error) store.Event {
	const maxLength = 2000
	message := strings.ReplaceAll(cause.Error(), "\n", "; ")
	message = strings.ToValidUTF8(message[:min(len(message), maxLength)], "")
	op := record.Operation
	op.Phase = state.Failed
	op.Failures++
	op.Error, record.Status.Error = message, message
	deleted := slices.DeleteFunc(slices.Clone(done), func(s diff.Step) bool { return s.Action != diff.Delete })
	if entry := *op; op.Kind != state.Partial && (op.Kind != state.Heal || len(deleted) > 0) {
		if op.Kind == state.Heal { // as in markSucceeded
			entry.Kind = state.Automated
		}
		o.addHistory(record, &entry, state.Broken, message+strings.Replace(tally(deleted), ":", ";", 1))
	}
	return store.Event{Reason: "SyncFailed", Message: message, Warning: true}
}

// markSucceeded updates the record after a sync without errors, and returns the Event to emit.
// It takes the deleted objects out of the inventory.
func (o *operation) markSucceeded(record *state.Record, done []diff.Step, earlier int) store.Event {
	deleted := map[object.Key]bool{}
	for _, s := range done {
		if s.Action == diff.Delete && !slices.Contains(o.unfinished, s.Key) {
			deleted[s.Key] = true
		}
	}
	record.Inventory = slices.DeleteFunc(slices.Clone(record.Inventory), func(ref object.Ref) bool { return deleted[ref.Key] })
	record.Status = statusAfterSync(o.plan)
	if len(o.unfinished) > 0 {
		record.Status.Sync = state.OutOfSync
		record.Status.Hold = cmp.Or(record.Status.Hold, hold.New(hold.Deleting, "%s is being deleted", o.unfinished[0]))
	}
	if record.Status.Hold == nil {
		record.Pending = state.Pending{}
	}
	o.recorder.noteHeld(record)
	op, summary := record.Operation, strings.TrimPrefix(tally(done), ": ")
	if earlier > 0 {
		summary = strings.TrimPrefix(fmt.Sprintf("%s; %d written by an earlier attempt", summary, earlier), "; ")
	}
	if !o.plan.Finishes() {
		op.Phase = state.Paused
		return store.Event{Reason: "SyncPaused", Message: "synced up to a held step" + tally(done)}
	}
	record.Operation = nil
	if op.Kind == state.Heal {
		record.Partly = nil
	}
	switch {
	case op.Kind == state.Partial:
		return store.Event{Reason: "Synced", Message: "sync of chosen objects by " + op.By + tally(done)}
	case op.Kind == state.Heal && len(deleted) == 0:
		return store.Event{Reason: "Healed", Message: summary}
	case op.Kind == state.Heal: // it deleted something: count it as a normal sync, so that it gets a history entry
		op.Kind = state.Automated
	}
	record.Synced, record.Partly = op.Revision, nil
	record.CompleteChanges()
	record.Installed = true
	o.addHistory(record, op, resultOf(o.plan), summary)
	return store.Event{Reason: "Synced", Message: fmt.Sprintf("%s sync of %s by %s%s", op.Kind, op.Commit.Short(), op.By, tally(done)), Routine: len(deleted) == 0}
}

// addHistory adds a history entry for op. Its message names any approvals and overrides, because the Events about them expire.
func (o *operation) addHistory(record *state.Record, op *state.Operation, result state.Result, message string) {
	for _, event := range o.overrides() {
		message += "; " + event.Message
	}
	o.recorder.addHistory(record, o.plan, state.Entry{Revision: op.Revision, Kind: op.Kind, By: op.By, Result: result, Message: strings.TrimPrefix(message, "; ")})
}

// tally summarizes the finished steps as a suffix for a message, such as ": 2 created, 1 deleted".
func tally(done []diff.Step) string {
	counts := map[string]int{}
	for _, s := range done {
		counts[s.ReportedAction().Past()]++
	}
	var parts []string
	for _, action := range []diff.Action{diff.Create, diff.Update, diff.Replace, diff.Delete, diff.Forget} {
		if n := counts[action.Past()]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, action.Past()))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return ": " + strings.Join(parts, ", ")
}
