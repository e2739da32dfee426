package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
	"github.com/reconciler/reconciler/internal/policy/window"
)

// errRollbackDue interrupts a sync that is to be rolled back.
var errRollbackDue = errors.New("it has not turned healthy in time")

// autoRollback returns an application to its last healthy render if a new one does not turn healthy in time.
type autoRollback struct{ syncer *syncer }

// timeout returns how long a sync has to turn healthy, or 0 if there is no limit.
func (a autoRollback) timeout(app *fleet.App) time.Duration {
	if a.syncer.options.Manual {
		return 0
	}
	settings, _ := app.Spec.SyncPolicy.Automation()
	return settings.RollbackTimeout()
}

// deadline returns when the application is rolled back unless it is healthy.
// It returns the zero time if no rollback applies, as when no earlier render was healthy.
func (a autoRollback) deadline(app *fleet.App, record *state.Record) time.Time {
	timeout := a.timeout(app)
	if timeout == 0 || record.Healthy == nil || record.Healthy.Digest == app.Digest || record.Render != app.Digest || record.Pin != nil || record.Tried.IsZero() {
		return time.Time{}
	}
	return record.Tried.Add(timeout)
}

// reason returns why an application must be rolled back now, or "". It returns "" during a closed sync window or a suspension.
func (a autoRollback) reason(ctx context.Context, app *fleet.App, record *state.Record, interrupted bool) string {
	deadline, now := a.deadline(app, record), a.syncer.engine.Now()
	if deadline.IsZero() || now.Before(deadline) || !app.Window(now).Automated || record.Suspension.Active(now) {
		return ""
	}
	op := record.Operation
	if op != nil && op.Phase == state.Failed {
		return op.Error
	}
	if health := a.syncer.healthOf(ctx, app); !health.Ready() {
		return health.String()
	}
	if interrupted || (op != nil && op.Phase == state.Running && op.Kind != state.Heal) {
		return "its sync had not ended"
	}
	return ""
}

// review runs after each reconciliation. If the current render has turned healthy, it records that.
// If the render is past its deadline, it rolls back. Otherwise it sets the outcome's rollbackAt, so that the application is checked again.
func (a autoRollback) review(ctx context.Context, o Outcome, release func()) Outcome {
	if o.Plan == nil || o.Plan.Postponed || o.Plan.Failed() || o.Plan.Lifecycle != diff.Declared || errors.Is(o.Err, errSuperseded) {
		return o
	}
	app, e := o.Plan.Application, a.syncer.engine
	if app.Pending() || a.timeout(app) == 0 {
		return o
	}
	record, err := e.store.Get(ctx, a.syncer.recorder.owner(o.Plan))
	if err != nil {
		o.Err = errors.Join(o.Err, err)
		return o
	}
	if why := a.reason(ctx, app, record, errors.Is(o.Err, errRollbackDue)); why != "" {
		release()
		return a.rollBack(ctx, record, why, o)
	}
	var health target.Health
	if record.SyncedTo(app.Digest) && (record.Healthy == nil || record.Healthy.Digest != app.Digest) {
		health = a.syncer.healthOf(ctx, app)
	}
	if health.Ready() {
		o.Err = errors.Join(o.Err, a.markHealthy(ctx, record))
		return o
	}
	o.rollbackAt = a.deadline(app, record)
	if !o.rollbackAt.IsZero() && !o.rollbackAt.After(e.Now()) { // overdue, but a sync window or a suspension delays the rollback
		o.rollbackAt = window.Earlier(app.NextWindowChange(e.Now()), cmp.Or(record.Suspension, &state.Suspension{}).Until)
	}
	o.rollbackAt = window.Earlier(o.rollbackAt, health.Until)
	return o
}

func (a autoRollback) markHealthy(ctx context.Context, seen *state.Record) error {
	_, err := a.syncer.engine.store.Update(ctx, seen.Owner(), func(record *state.Record) error {
		for _, entry := range slices.Backward(record.History) {
			if entry.Complete() && entry.Digest == seen.Render && record.Render == seen.Render {
				record.Healthy = &entry
				break
			}
		}
		return nil
	})
	return err
}

func (a autoRollback) rollBack(ctx context.Context, record *state.Record, why string, o Outcome) Outcome {
	app, e := o.Plan.Application, a.syncer.engine
	why = fmt.Sprintf("%s was not healthy after %s: %s", o.Plan.Commit.Short(), a.timeout(app), why)
	e.Progress(record.Name, "rolling back: "+why)
	result, err := e.rollBackTo(ctx, record, *record.Healthy, why, Request{Prune: a.syncer.options.Prune}, func(*diff.Plan) {})
	o.Synced, o.Paused, o.Err = true, true, err
	if err == nil {
		o.Done = append(o.Done, result.Outcomes[0].Done...)
		o.Err = result.Outcomes[0].Err
		o.Hold = hold.New(hold.Rollback, "rolled back, since %s", why).ReleasedBy("reconciler resume %s", record.Name)
	}
	return o
}
