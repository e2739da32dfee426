package saas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
)

// applier applies the SaaS steps of one wave.
type applier struct {
	work        saasapi.Work
	jobs        map[object.Key]saasapi.Job
	states      *stateStore
	loader      taskLoader
	inputs      inputResolver
	runner      *runner
	cache       *planCache
	connections connectionWriter
	status      statusReader
	watcher     *healthWatcher
}

// Apply applies a wave's steps in dependency order.
func (s *Session) Apply(ctx context.Context, work saasapi.Work) error {
	e := s.engine
	a := &applier{
		work: work, jobs: map[object.Key]saasapi.Job{}, states: e.states, loader: e.loader, inputs: s.inputs, runner: e.runner, cache: e.plans,
		connections: connectionWriter{connections{s.clusters, e.states.stateReader}, s.clusters, work.As, work.Confirm, &e.secretLocks},
		status:      s.status, watcher: e.flushWatcher(ctx),
	}
	var writes, deletions []*task
	for _, job := range work.Jobs {
		a.jobs[job.Ref.Key] = job
		if job.Desired == nil {
			deletions = append(deletions, a.loader.forDeletion(ctx, job))
		} else {
			writes = append(writes, a.loader.forDeclared(ctx, job.Item))
		}
	}
	if err := a.awaitJobs(ctx, slices.Concat(writes, deletions)); err != nil {
		return err
	}
	// Deletions go first, since they may free a name that a new object needs. An object that others still use is deleted after the writes.
	deletions, err := a.deleteUnused(ctx, deletions)
	if err != nil {
		return err
	}
	for _, layer := range layers(writes) {
		if err := a.applyLayer(ctx, layer); err != nil {
			return err
		}
	}
	if err := a.retireReplaced(ctx, writes); err != nil {
		return err
	}
	if deletions, err = a.deleteUnused(ctx, deletions); len(deletions) > 0 && err == nil {
		err = fmt.Errorf("%s is not deleted, since another SaaS object still depends on it", deletions[0].Ref.Key)
	}
	return err
}

// awaitJobs fails with saasapi.ErrReplan if a Job is changing one of the objects, but only once that Job's result is stored.
func (a *applier) awaitJobs(ctx context.Context, tasks []*task) error {
	for _, t := range tasks {
		if job := t.stored.marker().Job; job != "" {
			return cmp.Or(a.watcher.collector.await(ctx, job), fmt.Errorf("%s: %w", t.Ref.Key, saasapi.ErrReplan))
		}
	}
	return nil
}

// inGroups splits tasks into OpenTofu runs, and calls do for all runs concurrently.
// It returns the tasks of the runs that succeeded, and the errors of the others.
func inGroups(ctx context.Context, tasks []*task, do func(context.Context, []*task) error) (succeeded []*task, _ error) {
	all := groups(tasks)
	errs := make([]error, len(all))
	var running crash.Group
	for i, group := range all {
		running.Go(func() { errs[i] = do(ctx, group) })
	}
	running.Wait()
	for i, group := range all {
		if errs[i] == nil {
			succeeded = append(succeeded, group...)
		}
	}
	return succeeded, errors.Join(errs...)
}

// replan plans the group again just before the apply, and fails if the sync may no longer write. The caller must close the run.
func (a *applier) replan(ctx context.Context, group []*task, i intent) (*run, error) {
	release := a.runner.acquire(group, i)
	r := a.runner.plan(ctx, group, i)
	release()
	return r, errors.Join(failures(group...), a.work.Check(ctx))
}

func (a *applier) applyLayer(ctx context.Context, layer []*task) error {
	for _, t := range layer {
		if t.forecast.Err == nil && !t.spec.Paused() {
			a.inputs.resolveForApply(ctx, t)
		}
	}
	if err := errors.Join(failures(layer...), a.work.Check(ctx)); err != nil {
		return err
	}
	recordOnly, needTofu := partition(layer, func(t *task) bool {
		approved := a.jobs[t.Ref.Key].Forecast
		return t.spec.Paused() || (!approved.Planned.Runs && approved.Planned.ConfigHash == t.configHash() && approved.Version == t.stored.version)
	})
	inParallel(recordOnly, func(t *task) {
		next := t.nextState()
		if !t.spec.Paused() {
			next.AppliedHash, next.CreatePending = t.configHash(), false
		}
		stored, err := a.states.write(ctx, next)
		t.fail(err)
		if err == nil {
			a.finish(ctx, t, stored)
		}
	})
	_, err := inGroups(ctx, needTofu, a.applyGroup)
	return errors.Join(failures(recordOnly...), err)
}

func (a *applier) applyGroup(ctx context.Context, group []*task) error {
	r, err := a.planAsApproved(ctx, group)
	if err == nil && splitReplacements(group) {
		r.close()
		r, err = a.planAsApproved(ctx, group)
	}
	defer r.close()
	if err != nil {
		return err
	}
	if err := a.destroyRetyped(ctx, group); err != nil {
		return err
	}
	a.applyPlan(ctx, r)
	return failures(group...)
}

// planAsApproved plans a group, and fails with saasapi.ErrReplan if the plan does more than was approved. The caller must close the run.
func (a *applier) planAsApproved(ctx context.Context, group []*task) (*run, error) {
	earlier := map[*task]saasapi.Forecast{}
	for _, t := range group {
		earlier[t] = t.forecast
		t.setForecast(saasapi.Forecast{})
	}
	r, err := a.replan(ctx, group, toApply)
	if err != nil {
		return r, err
	}
	for _, t := range group {
		switch {
		case t.purpose == replacing && covers(earlier[t].Planned.Changes[t.address()].After, t.forecast.Planned.Changes[t.address()].After):
			continue
		case t.purpose == replacing:
			a.cache.forget(t.Ref.Key)
		case withinApproval(a.jobs[t.Ref.Key].Forecast, t.forecast):
			continue
		default:
			a.cache.put(t)
		}
		err = errors.Join(err, fmt.Errorf("%s: %w", t.Ref.Key, saasapi.ErrReplan))
	}
	return r, err
}

// applyPlan applies a run's plan, and stores the result. It records errors in the tasks.
func (a *applier) applyPlan(ctx context.Context, r *run) {
	isNew := map[*task]bool{}
	for _, t := range r.tasks {
		isNew[t] = t.stored.version == ""
	}
	rc := recorder{a.states, r}
	outcome := rc.apply(ctx, intendWrite)
	ctx = context.WithoutCancel(ctx)
	if outcome.Err != nil {
		rc.settle(ctx, outcome)
		inParallel(r.tasks, func(t *task) {
			if s := t.stored; isNew[t] && s.version != "" && s.State == nil && s.Run == nil && !s.CreatePending {
				t.fail(a.states.writer.Remove(ctx, t.Ref.Key))
			}
		})
		r.fail(outcome.Err)
		return
	}
	states, outputs := r.root.readStates(outcome), r.root.outputs(outcome.Values)
	logs := r.logs(outcome.Log, secretsOf(outputs)...)
	var unsettled atomic.Bool
	inParallel(r.tasks, func(t *task) {
		result := *t.stored
		result.take(states[t])
		next := t.nextState()
		next.State, next.Deposed, next.Outputs = result.State, result.Deposed, outputs[t]
		next.AppliedHash, next.CreatePending = t.configHash(), false
		if t.stored.Run != nil {
			next.Log = logs[t]
		}
		stored, err := a.states.forceWrite(ctx, next, t.stored.marker().Job)
		if err != nil {
			t.fail(err)
			unsettled.Store(true)
			return
		}
		a.finish(ctx, t, stored)
	})
	r.unsettled = unsettled.Load()
}

// finish writes an object's connection Secret, once its new state is stored.
func (a *applier) finish(ctx context.Context, t *task, stored *storedState) {
	before := t.stored
	t.stored, t.origin, t.purpose = stored, "", converging
	t.forecast = t.noChanges()
	if t.renamed {
		t.fail(a.states.writer.Remove(ctx, t.spec.RenamedFrom.Key))
	}
	t.fail(a.connections.sync(ctx, t, before))
	if t.forecast.Err != nil {
		return
	}
	a.cache.put(t)
	a.work.Done(t.Ref.Key)
	if a.watcher != nil && stored.needsPolling() {
		a.watcher.update(ctx, t.Ref.Key, a.status)
	}
}
