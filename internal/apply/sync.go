// Package apply carries out one application's plan, stage by stage.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// parallelism limits one application's concurrent writes.
const parallelism = 16

// Target reads and writes live objects.
type Target interface {
	target.Backend
	// Fetch reads an object from the API server, whereas Get may answer from a cache.
	Fetch(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error)
	// DryRunCreate dry-runs a creation, as if the live object, if any, had been deleted first.
	DryRunCreate(ctx context.Context, p target.Proposal) error
	// RemoveFinalizer removes a finalizer from an object, impersonating user unless that is "".
	RemoveFinalizer(ctx context.Context, ref object.Ref, finalizer, user string) error
}

// Supervisor is the caller of a sync. It can stop the sync, and records its progress.
type Supervisor interface {
	// Check is called before each write, and during waits. An error interrupts the sync.
	Check(ctx context.Context) error
	// Confirm checks that no other writer has taken over. Unlike Check, it trusts no cache.
	Confirm(ctx context.Context) error
	// CheckClock checks that the sync window is still open and the Lease has not expired. Unlike Check, it makes no API request.
	CheckClock() error
	// Busy reports whether another application is syncing, or about to.
	Busy(app string) bool
	// Wrote is called after each write, with the object that the API server returned.
	Wrote(step diff.Step, result *unstructured.Unstructured)
	// HookDone records that a hook has succeeded.
	HookDone(ctx context.Context, id string) error
	// RecordRun records that the creation of a run-once object has begun, succeeded or been refused.
	RecordRun(ctx context.Context, run state.Run) error
	// Progress shows a message to the user.
	Progress(message string)
}

// Interrupted is the error of a sync that did not fail but was stopped, for instance by a closing sync window. The sync may be resumed.
type Interrupted struct{ Cause error }

func (e *Interrupted) Error() string { return e.Cause.Error() }
func (e *Interrupted) Unwrap() error { return e.Cause }

// Sync is one attempt to apply a plan. An interrupted Operation is resumed by a new Sync.
type Sync struct {
	Target     Target
	Supervisor Supervisor
	Plan       *diff.App
	Operation  *state.Operation
	// Timeout limits each single wait, such as for a hook or for a wave to turn healthy. It does not limit the whole sync.
	Timeout time.Duration
	// WaitForDeletions makes Run wait for slow deletions at the end. Otherwise a later reconciliation finishes them.
	WaitForDeletions bool
	// OnWait is called before the sync blocks on something slow, so that the caller can free its worker.
	OnWait func()

	mu   sync.Mutex
	done []diff.Step
	// slow holds the deletions that did not finish within maxDeletionWait. skipped holds the later deletions, which wait for those.
	slow, skipped []diff.Step
}

// Run applies the plan, and returns the steps that were done. Any error but an *Interrupted fails the sync, and runs the SyncFail hooks.
func (s *Sync) Run(ctx context.Context) ([]diff.Step, error) {
	steps := slices.DeleteFunc(slices.Clone(s.Plan.Steps), func(step diff.Step) bool { return step.Stage.Phase == diff.SyncFail })
	err := s.runStages(ctx, steps)
	if err == nil {
		err = s.finishDeletions(ctx)
	}
	if _, interrupted := errors.AsType[*Interrupted](err); interrupted || (err == nil && !s.Plan.Finishes()) {
		return s.done, err
	}
	if err == nil {
		return s.done, s.cleanUp(ctx, true)
	}
	if afterwards := errors.Join(s.runStages(ctx, s.Plan.Steps[len(steps):]), s.cleanUp(ctx, false)); afterwards != nil {
		err = fmt.Errorf("%w; and then: %s", err, afterwards.Error())
	}
	return s.done, err
}

func hasWork(step diff.Step) bool {
	return step.Hold == nil && (step.Changes() || step.Action == diff.Run)
}

func (s *Sync) runStages(ctx context.Context, steps []diff.Step) error {
	for slices.ContainsFunc(steps, hasWork) {
		var stage []diff.Step
		stage, steps = cut(steps, func(a, b diff.Step) bool { return a.Stage == b.Stage })
		stage = s.skipDeletions(stage)
		for rest := stage; len(rest) > 0; {
			var group []diff.Step
			group, rest = cut(rest, func(a, b diff.Step) bool {
				sameBackend := target.BackendOf(a.Key) == target.BackendOf(b.Key)
				return sameBackend && (a.Traits().Batched || a.Kind == b.Kind || (a.Action == diff.Delete && b.Action == diff.Delete))
			})
			if err := s.runGroup(ctx, group); err != nil {
				return err
			}
		}
		// As in Argo CD, a sync does not wait for the health of its last wave.
		more := slices.ContainsFunc(steps, func(step diff.Step) bool { return hasWork(step) && !step.Postponed })
		if err := s.awaitStage(ctx, stage, more); err != nil {
			return err
		}
	}
	return nil
}

// cut splits steps at the first one for which alike(steps[0], step) is false.
func cut(steps []diff.Step, alike func(a, b diff.Step) bool) (leading, rest []diff.Step) {
	n := 1
	for n < len(steps) && alike(steps[0], steps[n]) {
		n++
	}
	return steps[:n], steps[n:]
}

// runGroup runs steps concurrently, and returns all their errors.
func (s *Sync) runGroup(ctx context.Context, steps []diff.Step) error {
	failures := make([]error, len(steps))
	var group crash.Group
	group.SetLimit(parallelism)
	for i, step := range steps {
		if hasWork(step) && !step.Traits().Batched {
			group.Go(func() { failures[i] = crash.Guard(func() error { return s.start(ctx, step) }) })
		}
	}
	if steps[0].Traits().Batched {
		failures[0] = s.runBatch(ctx, steps)
	}
	group.Wait()
	if ctx.Err() != nil {
		return &Interrupted{context.Cause(ctx)}
	}
	for _, err := range failures {
		if interrupted, ok := errors.AsType[*Interrupted](err); ok {
			return interrupted
		}
	}
	return errors.Join(failures...)
}

func (s *Sync) start(ctx context.Context, step diff.Step) error {
	var err error
	switch step.Action {
	case diff.Run:
		err = s.startHook(ctx, step)
	case diff.Delete:
		err = s.remove(ctx, step.Ref, step.Live, step.Propagation)
	case diff.Replace:
		err = s.replace(ctx, step)
	default:
		err = s.writeOnce(ctx, step)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", step.Action.Verb(), step.Key, err)
	}
	if step.Action != diff.Run {
		s.record(step)
	}
	return nil
}

func (s *Sync) record(step diff.Step) {
	s.mu.Lock()
	s.done = append(s.done, step)
	s.mu.Unlock()
	s.Supervisor.Progress(step.ReportedAction().Past() + " " + step.String())
}

// check runs before every write, and returns an *Interrupted if the sync must stop.
func (s *Sync) check(ctx context.Context) error {
	err := context.Cause(ctx)
	if err == nil {
		err = s.Supervisor.Check(ctx)
	}
	if err != nil {
		return &Interrupted{err}
	}
	return nil
}

// confirm runs before a write is tried again on an object that has changed.
func (s *Sync) confirm(ctx context.Context) error {
	if err := s.Supervisor.Confirm(ctx); err != nil {
		return &Interrupted{err}
	}
	return s.check(ctx)
}

func (s *Sync) gate() error {
	if err := s.Supervisor.CheckClock(); err != nil {
		return &Interrupted{err}
	}
	return nil
}

func (s *Sync) waiter() Waiter {
	return Waiter{Target: s.Target, Timeout: s.Timeout, Progress: s.Supervisor.Progress, OnWait: s.OnWait, check: s.check}
}

// awaitStage waits for a stage's hooks and deletions, and also for its health if more stages follow.
func (s *Sync) awaitStage(ctx context.Context, stage []diff.Step, more bool) error {
	var conditions []condition
	for _, step := range stage {
		switch {
		case step.Hold != nil:
		case step.Action == diff.Run:
			conditions = append(conditions, s.hookEnded(step))
		case more && step.Expires():
			conditions = append(conditions, s.waiter().healthyOrExpired(step.Ref))
		case more && !step.Untracked && (step.Writes() || (step.Action == diff.Unchanged && !s.Plan.Heal)):
			conditions = append(conditions, s.waiter().healthyUnlessDeleted(step.Ref))
		}
	}
	if err := s.waiter().await(ctx, conditions...); err != nil {
		return err
	}
	return s.awaitDeletions(ctx, stage)
}
