package saas

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Plan returns what a sync would do to each object of a batch. It changes nothing at the provider.
func (s *Session) Plan(ctx context.Context, batch saasapi.Batch) map[object.Key]*saasapi.Forecast {
	if s.engine.settings.Skip {
		skipped := map[object.Key]*saasapi.Forecast{}
		for _, item := range batch.Items {
			skipped[item.Ref.Key] = &saasapi.Forecast{Effect: saasapi.Skip, Reason: "a sandbox would throw its state away"}
		}
		return skipped
	}
	p := s.newPlanner(ctx, batch)
	tasks := p.load(ctx)
	if !batch.Refresh {
		s.engine.drift.schedule(s, batch, tasks)
	}
	p.plan(ctx, tasks)
	forecasts := map[object.Key]*saasapi.Forecast{}
	for _, t := range tasks {
		forecasts[t.Ref.Key] = &t.forecast
	}
	return forecasts
}

// planner plans one batch. All its access to state and clusters is read-only.
type planner struct {
	batch  saasapi.Batch
	loader taskLoader
	inputs inputResolver
	runner *runner
	status statusReader
	cache  *planCache
	// listStates lists the states of all objects, at most once for the batch.
	listStates    func() ([]*storedState, error)
	driftInterval time.Duration
	// driftCheck means that the plan is a periodic refresh in the background.
	driftCheck bool
	// onRefresh, if set, receives updated states to store, such as that of an object which the plan found to have vanished.
	onRefresh func([]storedState)
	// collector is nil in a command that writes no state.
	collector *collector
}

func (s *Session) newPlanner(ctx context.Context, batch saasapi.Batch) *planner {
	e := s.engine
	p := &planner{
		batch: batch, loader: e.loader, inputs: s.inputs, runner: e.runner, status: s.status, cache: e.plans,
		listStates:    sync.OnceValues(func() ([]*storedState, error) { return e.states.list(ctx) }),
		driftInterval: e.settings.DriftInterval,
	}
	p.inputs.planned, p.inputs.writers, p.inputs.declared = map[object.Key]*task{}, map[object.Key][]*task{}, batch.Secrets
	if watcher := e.flushWatcher(ctx); watcher != nil {
		p.onRefresh, p.collector = watcher.enqueue, watcher.collector
	}
	return p
}

// load returns the batch's tasks. It first waits for any Job that another process has left changing one of the objects.
func (p *planner) load(ctx context.Context) (tasks []*task) {
	for _, item := range p.batch.Items {
		t := p.loader.forDeclared(ctx, item)
		if job := t.stored.marker().Job; job != "" && p.collector != nil && !p.driftCheck {
			err := p.collector.await(ctx, job)
			t = p.loader.forDeclared(ctx, item)
			t.fail(err)
		}
		if p.collector != nil && p.runner.usesJob(t.spec) {
			p.collector.keepSweeping()
		}
		tasks = append(tasks, t)
	}
	return tasks
}

func (p *planner) plan(ctx context.Context, tasks []*task) {
	for _, layer := range layers(tasks) {
		_, unplanned := partition(layer, func(t *task) bool { return p.planWithoutTofu(ctx, t) })
		var running crash.Group
		for _, group := range groups(unplanned) {
			running.Go(func() { p.planWithTofu(ctx, group) })
		}
		running.Wait()
		for _, t := range layer {
			p.planRecord(ctx, t)
			p.inputs.planned[t.Ref.Key] = t
			if c := t.spec.Connection; c != nil {
				p.inputs.writers[c.Secret.Key] = append(p.inputs.writers[c.Secret.Key], t)
			}
		}
	}
	holdRevertedRenames(tasks, p.listStates)
	holdMovedProviders(tasks, p.listStates)
}

// planWithoutTofu resolves a task's inputs, and reports whether its forecast is known without running OpenTofu.
func (p *planner) planWithoutTofu(ctx context.Context, t *task) bool {
	if t.forecast.Err != nil {
		return true
	}
	if t.spec.Paused() {
		t.forecast.Reason = "it is paused"
		t.forecast.Planned = saasapi.PlannedState{ConfigHash: t.stored.AppliedHash, Outputs: t.stored.Outputs}
		return true
	}
	p.inputs.resolve(ctx, t)
	if job := t.stored.marker().Job; job != "" {
		t.inputs.deferReason = "Job " + job + " is changing it"
	}
	if t.forecast.Err == nil && t.inputs.deferReason == "" && p.batch.TrustedOnly {
		deferUntrusted(t, p.listStates)
		t.forecast.Untrusted = t.inputs.deferReason != ""
	}
	switch {
	case t.forecast.Err != nil:
		return true
	case t.inputs.deferReason != "":
		t.forecast.Effect, t.forecast.Deferred, t.forecast.Reason = t.createOrUpdate(), true, t.inputs.deferReason
		return true
	}
	cached, found := p.cache.get(t)
	now := p.cache.now()
	watched := t.spec.Module == nil || t.spec.Module.WatchDrift
	leftToDriftChecks := !p.batch.Refresh && (!watched || p.driftInterval > 0)
	switch {
	case p.driftCheck && watched && t.createOrUpdate() != saasapi.Create && !now.Before(cached.retryAt):
		return false
	case found && cached.usable(now, p.batch.Refresh):
		t.setForecast(cached.forecast)
	case leftToDriftChecks && t.isApplied() && !t.stored.Vanished && t.changedSettings() == nil:
		t.setForecast(t.noChanges())
	default:
		return false
	}
	return true
}

func (p *planner) planWithTofu(ctx context.Context, group []*task) {
	if p.driftCheck {
		defer p.runner.acquire(group, toCheckDrift)()
		p.checkDrift(ctx, group)
	} else {
		defer p.runner.acquire(group, toShow)()
		p.runner.plan(ctx, group, toShow).close()
	}
	if ctx.Err() != nil {
		return
	}
	var refreshed []storedState
	for _, t := range group {
		if next, changed := p.refresh(ctx, t); changed {
			refreshed = append(refreshed, next)
			// The healthWatcher is about to store next. Use its version now, so that the forecast and its cache entry stay valid.
			t.stored = &next
			t.stored.version = next.contentVersion()
		}
		// A failed plan becomes a warning only if the object is unchanged in Git. Otherwise a pending change would look applied.
		if !p.batch.Refresh && t.forecast.Err != nil && t.isApplied() && p.driftInterval > 0 {
			t.setForecast(p.cache.putFailedCheck(t, p.driftInterval))
		} else {
			p.cache.put(t)
		}
	}
	if refreshed != nil {
		p.onRefresh(refreshed)
	}
}

// checkDrift plans a group. One object's error fails OpenTofu's whole plan, so the others are then planned again without it.
func (p *planner) checkDrift(ctx context.Context, group []*task) {
	for len(group) > 0 {
		p.runner.plan(ctx, group, toCheckDrift).close()
		if !slices.ContainsFunc(group, func(t *task) bool { return t.blamed }) {
			return
		}
		group, _ = partition(group, func(t *task) bool { return errors.Is(t.forecast.Err, saasapi.ErrPeerFailed) })
		for _, t := range group {
			t.setForecast(saasapi.Forecast{})
		}
	}
}

// refresh returns a task's state, updated with what the plan has found: whether the object still exists, and its health.
// If the object is in sync although its Provider's Secrets have changed, the state also takes their new values.
func (p *planner) refresh(ctx context.Context, t *task) (next storedState, changed bool) {
	next, f := *t.stored, t.forecast
	if p.onRefresh == nil || next.version == "" {
		return next, false
	}
	// Do not record the object as vanished while this sync is changing its Provider's settings: the plan may have asked another server.
	if f.Err == nil && (!t.inputs.settingsPending || !f.Vanished) {
		next.Vanished = f.Vanished
	}
	confirmed := f.Err == nil && f.Effect == saasapi.None && !t.inputs.settingsPending && t.isApplied() && t.changedSettings() != nil
	if confirmed {
		next.SecretData = t.inputs.secretData
	}
	if next.hasStatus() && !f.Planned.Runs {
		next.Health = p.status.read(ctx, &next)
	}
	return next, confirmed || next.Vanished != t.stored.Vanished || !equal(next.Health, t.stored.Health)
}

// planRecord plans the changes that need no OpenTofu run: updating the stored manifest or its owner, or writing the connection Secret.
func (p *planner) planRecord(ctx context.Context, t *task) {
	f := &t.forecast
	f.Version = t.stored.version
	if f.Err != nil {
		f.Planned.Outputs = saasapi.Outputs{}
		return
	}
	f.Reason = join(t.origin, f.Reason)
	stale, err := connections{p.inputs.clusters, p.inputs.states}.isStale(ctx, t)
	t.fail(err)
	retires := mayRetire(ctx, p.loader, p.inputs.clusters, t.stored, p.listStates)
	if len(t.stored.Deposed) > 0 && !retires {
		t.warn("the object that it has replaced is destroyed once all that uses it is applied")
	}
	switch {
	case f.Effect != saasapi.None:
	case retires:
		f.Effect, f.Reason = saasapi.Update, join(f.Reason, "the object that it has replaced is destroyed")
	case t.stored.Manifest == nil:
		f.Effect = saasapi.Create
	case t.origin != "" || t.stored.Orphaned || !target.Same(saasapi.Declared(t.stored.Manifest), saasapi.Declared(t.Desired)):
		f.Effect = saasapi.Record
	case !target.Same(t.stored.Manifest, t.Desired):
		f.Effect, f.Reason = saasapi.Record, cmp.Or(f.Reason, "what it uses, or what uses it, has changed")
	case stale:
		f.Effect, f.Reason = saasapi.Record, "its connection Secret is not as declared"
	case t.stored.AppliedHash == "" && !t.spec.Paused():
		f.Effect, f.Reason = saasapi.Record, "its state is confirmed"
	}
}

func join(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "; " + b
}
