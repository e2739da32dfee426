package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/reconciler/reconciler/internal/backend/store"
	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// recorder updates the records of one fleet's applications from their plans.
type recorder struct {
	store   *store.Store
	actor   actor
	fleet   *fleet.Fleet
	options diff.Options
}

func (r recorder) owner(plan *diff.App) object.Owner {
	return object.Owner{Root: r.fleet.Identity, App: plan.Name}
}

// update changes the plan's record. It returns errStaleRecord if another process has started or ended a sync since the plan was made.
func (r recorder) update(ctx context.Context, plan *diff.App, change func(*state.Record)) (*state.Record, error) {
	// This comes first, since the new record may end the last sign of the loss that other applications could find.
	if plan.FoundLoss {
		if err := r.store.RecordLostState(ctx, r.fleet.Identity); err != nil {
			return nil, err
		}
	}
	return r.store.Update(ctx, r.owner(plan), func(record *state.Record) error {
		err := checkTurn(record, plan)
		if err == nil {
			change(record)
		}
		return err
	})
}

// removeWriter clears a record's Writer after that process's Lease has expired, and marks its sync as paused.
func (r recorder) removeWriter(ctx context.Context, seen *state.Record) error {
	_, err := r.store.Update(ctx, seen.Owner(), func(record *state.Record) error {
		if record.Turn != seen.Turn {
			return errStaleRecord
		}
		setWriter(record, "")
		if record.Operation != nil && record.Operation.Phase == state.Running {
			record.Operation.Phase = state.Paused
		}
		return nil
	})
	if errors.Is(err, errStaleRecord) {
		return nil
	}
	return err
}

// setWriter sets or clears the Lease of the process that syncs the application. It increases Turn, which makes every earlier plan stale.
func setWriter(record *state.Record, lease string) {
	record.Writer = lease
	record.Turn++
}

// saveGenerated stores the random values that a chart generated, such as passwords.
// It must run before any object is written, so that the next render reuses the values that are live.
func (r recorder) saveGenerated(ctx context.Context, plan *diff.App) error {
	g := plan.Application.Generated
	if plan.Lifecycle != diff.Declared || len(g.Ledgers) == 0 {
		return nil
	}
	err := r.store.SaveLedgers(ctx, r.owner(plan), g.Stored, g.Ledgers)
	if errors.Is(err, target.ErrChanged) {
		return fmt.Errorf("%w: another writer has stored its generated values", errSuperseded)
	}
	return err
}

// saveRender stores the rendered objects for rollbacks,
// and returns the names of the Secrets that hold them, or nil if they were already stored.
func (r recorder) saveRender(ctx context.Context, plan *diff.App) (packs []string, _ error) {
	if app := plan.Application; plan.Lifecycle == diff.Declared && plan.Record.Packs[app.Digest] == nil {
		return r.store.SaveRender(ctx, r.owner(plan), app.Digest, app.Objects.All())
	}
	return nil, nil
}

// copyPlan updates a record's declaration and inventory from a plan. It also clears an expired suspension and an outdated approval.
func (r recorder) copyPlan(record *state.Record, plan *diff.App) {
	// A rollback or "apply --override" must not replace the Application and project that the controller has recorded.
	if !record.Exists() || (!r.options.Rollback && r.options.Overridden == nil) {
		record.NoteChange(r.changeOf(plan), plan.Outgoing)
		r.setDeclaration(record, plan)
	}
	if held := record.HeldSync; held != nil && (held.Declared != record.Declared || (held.RollbackTo != nil) != (record.Pin != nil)) {
		record.HeldSync = nil
	}
	if !record.Exists() {
		record.Suspension = plan.Suspension
	}
	if !record.Suspension.Active(r.actor.clock()) {
		record.Suspension = nil
	}
	if plan.Failed() {
		return
	}
	if r.options.Adopt {
		record.AdoptedFrom = formerRoots(record, plan, r.fleet.Identity)
	}
	record.Inventory = plan.Inventory
	record.Installed = record.Installed || plan.Installed
	if plan.Lifecycle == diff.Declared {
		record.Created, record.Lost = plan.Created, plan.Lost
	} else {
		record.Lost = plan.Record.Lost
	}
	if plan.Lifecycle != diff.Stays {
		record.Pending = plan.Pending
		record.Footprint, record.DeclaredIn = plan.Footprint, plan.DeclaredIn
	}
	if record.Approval != nil && record.Approval.Digest != plan.Digest {
		record.Approval = nil
	}
}

// changeOf returns the state that Git gives an application, with the commit that was read.
func (r recorder) changeOf(plan *diff.App) state.Change {
	change := state.Change{Revision: plan.Revision()}
	if change.Commit.ID == "" && change.Commit.Chart == "" {
		change.Commit = r.fleet.Commit
	}
	switch {
	case plan.Lifecycle != diff.Declared && isHidden(r.fleet, plan.Record): // nobody knows which commits change it, so each counts
		change.Commit, change.Digest, change.Broken = r.fleet.Commit, digest.Of(r.fleet.Commit.ID).Short(16), true
	case plan.Lifecycle != diff.Declared:
		change.Commit, change.Digest = r.fleet.Commit, state.Removed
	case plan.Application.Failed():
		change.Digest, change.Broken = plan.Application.ErrorDigest(), true
	}
	return change
}

// isHidden reports whether an application is missing from a fleet, and an error may be the cause.
func isHidden(f *fleet.Fleet, record *state.Record) bool {
	if !f.Partial || !record.Exists() || f.App(record.Name) != nil {
		return false
	}
	parent := f.Isolation().IncompleteParentOf(record.Application)
	return parent != nil && parent.Failed()
}

// noteHeld keeps the held steps of a sync that a person has started, since the controller's next plan may not have them.
func (r recorder) noteHeld(record *state.Record) {
	status := record.Status
	// A cluster that matches Git leaves nothing for a manual sync to do, but a rollback that has written nothing yet still waits.
	needless := len(status.Differing) == 0 && status.Sync == state.Synced && (record.HeldSync == nil || record.HeldSync.RollbackTo == nil)
	if needless || (r.options.Manual && len(r.options.Objects) == 0) {
		record.HeldSync = nil
	}
	if r.options.Manual && status.Digest != "" && len(r.options.Objects) == 0 && r.options.Overridden == nil {
		record.HeldSync = &state.HeldSync{Digest: status.Digest, Held: status.Held, Prune: r.options.Prune, Declared: record.Declared}
		if r.options.Rollback && record.Pin != nil {
			record.HeldSync.RollbackTo = new(record.Pin.ID)
		}
	}
}

// setDeclaration stores the Application and its project in the record, since removing the application needs them after they have left Git.
// An invalid version does not replace a valid one.
func (r recorder) setDeclaration(record *state.Record, plan *diff.App) {
	app := plan.Application
	if valid := plan.Lifecycle == diff.Declared && !app.Failed(); valid || !record.Exists() {
		record.Declaration = diff.DeclarationOf(r.fleet, app)
		record.Declared = app.Digest
		if record.Pinned(app.Digest) == nil {
			record.Pin = nil
		}
	}
	p := app.Project
	if p != nil && !p.Findings.Failed() && p.Name == record.Project.Name && (!p.Implicit || !plan.Failed() || record.IsBlank()) {
		record.Project = state.Project{Name: p.Name, Spec: p.Spec, Implicit: p.Implicit}
	} else if plan.Record.Project.Name == record.Project.Name {
		record.Project = plan.Record.Project
	}
}

// markSynced records a render as synced without running a sync, because the cluster already matches it.
func (r recorder) markSynced(record *state.Record, plan *diff.App) {
	if !record.SyncedTo(plan.Application.Digest) {
		r.supersede(record, plan)
		record.Installed = true
		record.Synced = plan.Revision()
		record.Render, record.DeletionHooks = plan.Application.Digest, plan.DeletionHooks
		r.addHistory(record, plan, state.Entry{Revision: record.Synced, Kind: r.kindOf(plan), By: r.actor.user(), Result: resultOf(plan), Message: "nothing to write"})
	} else if record.Synced.Commit.WorkTree && plan.Revision().Commit.ID != "" && !plan.Revision().Commit.WorkTree { // a hotfix has been committed
		record.Synced = plan.Revision()
	}
	if op := record.Operation; op != nil && op.Phase != state.Failed {
		record.Abandoned = op.Hooks
	}
	record.Operation, record.Partly = nil, nil
	record.CompleteChanges()
	r.noteDeclaration(record, plan)
}

// noteDeclaration stores the digest of the Application that is being synced.
// Until the Application changes again, it does not wait for its parent's earlier sync waves.
func (r recorder) noteDeclaration(record *state.Record, plan *diff.App) {
	if !r.options.Rollback {
		record.DeclarationAtLastSync = plan.Application.DeclarationDigest()
	}
}

// supersede adds a Superseded entry to the history, if the record has an unfinished sync that the plan does not resume.
func (r recorder) supersede(record *state.Record, plan *diff.App) {
	if op := record.Operation; op != nil && !plan.Resumes && op.Phase != state.Failed && op.Kind != state.Heal {
		record.Abandoned = op.Hooks
		r.addHistory(record, plan, state.Entry{Revision: op.Revision, Kind: op.Kind, By: op.By, Result: state.Superseded})
	}
}

func (r recorder) addHistory(record *state.Record, plan *diff.App, entry state.Entry) {
	entry.At = r.actor.timestamp()
	record.History = record.History.Add(entry, plan.Application.Spec.HistoryLimit())
}

func (r recorder) kindOf(plan *diff.App) state.Kind {
	switch {
	case r.options.Rollback:
		return state.Rollback
	case plan.Partial:
		return state.Partial
	case r.options.Manual:
		return state.Manual
	case plan.Restores():
		return state.Heal
	}
	return state.Automated
}

func resultOf(plan *diff.App) state.Result {
	if plan.Held().Is(hold.Approval) {
		return state.Held
	}
	return state.Succeeded
}

// announceStatus emits an Event for a new hold, and for a new error in planning.
func (r recorder) announceStatus(ctx context.Context, plan *diff.App, now state.Status) {
	before := plan.Record.Status
	if h := now.Hold; h.Blocks() && (!before.Hold.Is(h.Cause) || before.Digest != now.Digest) {
		r.announce(ctx, plan, store.Event{Reason: "Held", Message: h.String(), Routine: !h.Is(hold.Approval)})
	}
	if plan.Failed() && now.Error != before.Error {
		r.announce(ctx, plan, store.Event{Reason: "PlanFailed", Message: now.Error, Warning: true, Routine: true})
	}
}

func (r recorder) announce(ctx context.Context, plan *diff.App, event store.Event) {
	r.store.RecordEvent(ctx, r.owner(plan), event)
}
