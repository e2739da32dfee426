package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
	"github.com/reconciler/reconciler/internal/reconcile/scheduler"
)

// appState is what the controller remembers between the reconciliations of one application.
type appState struct {
	// site is the cluster of the last plan. The controller's mutex guards it.
	site    object.Site
	backoff appBackoff
	last    summary
}

// summary is what the controller compares between two outcomes of an application.
// A difference is logged, and wakes the applications that wait for this one.
type summary struct {
	digest, hold, err, warnings string
	synced, gone, stopped       bool
	health                      target.HealthStatus
}

// SyncEvent describes a sync that the controller has completed.
type SyncEvent struct {
	App string
	// Healed names the objects that were restored, if the sync was a self-heal.
	Healed string
	// Delay is the time since the commit, if the sync took the application from one commit to another.
	Delay time.Duration
}

// owned filters names down to the applications that this replica reconciles.
// For each name that another replica or controller reconciles, it also wakes the local applications that may be waiting for that one.
func (c *Controller) owned(names ...string) (owned []string) {
	s := c.current()
	for _, name := range names {
		c.mu.Lock()
		wasOwned := c.apps[name] != nil
		c.mu.Unlock()
		if c.request.Apps.Selects(name) && (s == nil || wasOwned || s.Owns(name)) {
			owned = append(owned, name)
		} else {
			c.scheduler.ReportProgress(name)
		}
	}
	return owned
}

// clusterOf returns the cluster whose work queue an application uses. An application that was removed from Git keeps its last cluster.
func (c *Controller) clusterOf(name string) object.Site {
	if s := c.current(); s != nil && s.Fleet.App(name) != nil {
		return s.Fleet.App(name).Site
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.apps[name], &appState{}).site
}

// reconcile reconciles one application. The scheduler calls it on a worker.
func (c *Controller) reconcile(ctx context.Context, name string, release func()) scheduler.Result {
	s := c.current()
	if s == nil || ctx.Err() != nil {
		return scheduler.Result{} // the next refresh queues the application again
	}
	c.mu.Lock()
	app := cmp.Or(c.apps[name], &appState{})
	c.apps[name] = app
	c.mu.Unlock()

	var outcome Outcome
	if s.Owns(name) {
		notBefore := func(plan *diff.App) time.Time { return app.backoff.notBefore(plan, c.engine.Now()) }
		outcome = s.syncer.reconcile(ctx, name, pacing{notBefore: notBefore, release: release})
	}
	if outcome.finish == nil {
		return c.conclude(ctx, s, name, app, outcome)
	}
	// Only recording the result is left. Queue that behind other applications' syncs, unless a newer revision of this one is waiting for it.
	priority := scheduler.Low
	if latest := c.current(); latest == nil || !latest.declares(outcome.Plan.Application) {
		priority = scheduler.Normal
	}
	return scheduler.Result{ContinuePriority: priority, Continue: func(string, func()) scheduler.Result {
		return c.conclude(ctx, s, name, app, outcome.finish(ctx))
	}}
}

// conclude logs an outcome, and tells the scheduler when to reconcile the application again.
func (c *Controller) conclude(ctx context.Context, s *Snapshot, name string, app *appState, outcome Outcome) scheduler.Result {
	if errors.Is(outcome.Err, errSuperseded) || ctx.Err() != nil {
		return scheduler.Result{} // the next refresh queues the application again
	}
	if outcome.Plan != nil && outcome.Plan.Postponed {
		return scheduler.Result{Recheck: scheduler.ObjectsChanged} // a refresh that takes in queued applications is such an occasion
	}
	var now summary
	if err := crash.Catch(func() { now = summarize(ctx, s.syncer, outcome) }); err != nil {
		outcome.Err, now.err = err, err.Error()
	}
	c.mu.Lock()
	if now.gone {
		delete(c.apps, name)
	} else if outcome.Plan != nil {
		app.site = outcome.Plan.Application.Site
	}
	c.mu.Unlock()
	c.report(s, name, outcome, app.last, now)
	changed := now != app.last
	app.last = now
	if p := outcome.Plan; outcome.Err != nil && p != nil && p.Lifecycle == diff.Declared && c.engine.pool.IsDown(p.Application.Site) {
		// The application is queued again when its cluster answers. Retrying them meanwhile would only slow the other clusters.
		return scheduler.Result{Progress: changed || outcome.Synced, Recheck: scheduler.Reloaded}
	}
	next := app.backoff.requeueAt(outcome, c.engine.Now())
	return scheduler.Result{
		Progress: changed || outcome.Synced,
		Blocked:  waitsForOthers(outcome), BlockedOn: firstAwaited(outcome),
		Recheck: recheckOn(outcome),
		Requeue: !next.IsZero(), RequeueAfter: next.Sub(c.engine.Now()),
	}
}

// waitsForOthers reports whether another application's progress could lift a hold.
// It is false for holds that only a person, a commit or the clock can lift.
func waitsForOthers(o Outcome) bool {
	h := o.Hold
	stoppedItself := (h.Is(hold.Suspension) && o.Plan.Record.Suspension != nil) || (h.Is(hold.Rollback) && o.Plan.Record.Pin != nil)
	return h != nil && !stoppedItself && !slices.Contains([]hold.Cause{hold.NotAutomated, hold.NoPrune, hold.NoSelfHeal, hold.Approval, hold.Window}, h.Cause)
}

// firstAwaited names an application without whose progress a hold cannot lift, or returns "".
func firstAwaited(o Outcome) string {
	if o.Plan != nil && o.Hold == o.Plan.Hold && len(o.Plan.After) == 1 && (o.Hold.Is(hold.Dependency) || o.Hold.Is(hold.Wave)) {
		return o.Plan.After[0]
	}
	return ""
}

// recheckOn returns the smallest change after which an application must be planned again, although it has not changed itself.
func recheckOn(o Outcome) scheduler.Occasion {
	switch {
	case o.Err == nil && (o.Plan == nil || o.Plan.Quiet()):
		return scheduler.Never
	case o.Plan != nil && o.Plan.HasLosses && o.Plan.Digest != "": // nothing reads a misnamed file, so its removal changes no application
		return scheduler.AnyRefresh
	case o.Plan == nil || o.Plan.DependsOnOthers() || o.Paused || (o.Err != nil && !o.Plan.Application.Failed()):
		return scheduler.ObjectsChanged
	}
	return scheduler.Reloaded
}

func summarize(ctx context.Context, s *syncer, o Outcome) summary {
	now := summary{gone: o.Plan == nil && o.Err == nil}
	if o.Err != nil {
		now.err = o.Err.Error()
	}
	if o.Hold != nil {
		now.hold = o.Hold.String() + o.Hold.Release
	}
	if plan := o.Plan; plan != nil {
		now.digest = plan.Application.Digest
		now.synced = plan.Record.SyncedTo(now.digest)
		now.warnings = strings.Join(append(warningsOf(plan), ""), "\n")
		now.stopped = plan.Record.Suspension != nil || plan.Record.Pin != nil
		if s.fleet.Awaited(plan.Name) {
			now.health = s.healthOf(ctx, plan.Application).Status
		}
	}
	return now
}

// report updates the metrics from an outcome, and logs what has changed since the last one.
func (c *Controller) report(s *Snapshot, name string, o Outcome, last, now summary) {
	log := c.log.With("application", name)
	c.counters.reconciliations.Add(1)
	switch {
	case o.Synced && o.Err != nil:
		c.counters.failures.Add(1)
		log.Error("sync failed", "error", now.err)
	case o.Synced && !o.Paused:
		c.counters.syncs.Add(1)
		c.emitSync(s.Fleet, o)
		commit := o.Plan.Commit
		if o.Plan.Resumes { // the history names the commit at which the sync began
			commit = o.Plan.Record.Operation.Commit
		}
		log.Info("synced", "revision", commit.Short(), "steps", len(o.Done))
	case now.err != "" && now.err != last.err:
		log.Error("cannot sync", "error", now.err)
	}
	for warning := range strings.Lines(now.warnings) {
		if !strings.Contains(last.warnings, warning) {
			log.Warn(strings.TrimSpace(warning))
		}
	}
	if h := o.Hold; h != nil && now.hold != last.hold {
		log.Info("held", "cause", h.Cause, "reason", h.String(), "release", cmp.Or(h.Release, "none"))
	}
}

func (c *Controller) emitSync(f *fleet.Fleet, o Outcome) {
	event, app, last := SyncEvent{App: o.Plan.Name}, o.Plan.Application, o.Plan.Record.Synced.Commit
	if o.Plan.Restores() {
		c.counters.heals.Add(1)
		var names []string
		for _, s := range o.Done {
			names = append(names, s.String())
		}
		event.Healed = strings.Join(names, ", ")
	}
	for _, read := range f.Reads(app) {
		if !o.Plan.Heal && last.ID != "" && read.Commit != "" && read.Commit == o.Plan.Commit.ID && read.Commit != last.ID {
			event.Delay = max(c.engine.Now().Sub(read.CommitTime), time.Millisecond)
		}
	}
	for _, listener := range c.OnSync {
		listener(event)
	}
}
