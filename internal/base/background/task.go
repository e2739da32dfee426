package background

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reconciler/reconciler/internal/base/crash"
)

// ErrPending means that the task continues in the background.
var ErrPending = errors.New("it is still being rendered")

// Forever is the Policy.Grace that makes the caller wait until the task ends, however slow it is.
const Forever = time.Duration(math.MaxInt64)

// Policy says which project owns a task, and how long a caller waits for the task.
type Policy struct {
	Owner string
	// Grace is how long a caller waits even for a slow task, counted from the task's creation.
	Grace time.Duration
	// Deadline, if set, ends the wait for a task that is not slow itself, but is stuck in a long queue.
	Deadline time.Time
	// ahead puts a task at the front of its project's queue.
	ahead bool
}

// FollowUp returns the policy for a task that completes the result of another, such as the check of a render.
// It goes before the project's other tasks. Otherwise no result of a long queue would be complete until all were.
func (p Policy) FollowUp() Policy {
	p.ahead = true
	return p
}

// Bound returns a context that ends at the Deadline, with the cause ErrPending. It is for waiting on something other than a Task.
func (p Policy) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.Deadline.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, p.Deadline, ErrPending)
}

// Task is work that may outlast its caller.
type Task[T any] struct {
	scheduler *Scheduler
	started   time.Time
	// cancel is nil once the task has ended. Finished tasks are cached by the thousand, and must not keep their contexts.
	cancel atomic.Pointer[context.CancelFunc]
	// slow is closed when the task has run for longer than SlowAfter. done is closed when value and err are set.
	slow, done chan struct{}
	value      T
	err        error
	abandoned  atomic.Bool
}

// Start queues work and returns its Task. The work must have no side effects, because the scheduler may cancel slow work and run it again.
func Start[T any](ctx context.Context, s *Scheduler, policy Policy, work func(context.Context) T) *Task[T] {
	ctx, cancel := context.WithCancel(ctx)
	t := &Task[T]{scheduler: s, started: time.Now(), slow: make(chan struct{}), done: make(chan struct{})}
	t.cancel.Store(&cancel)
	markSlow := sync.OnceFunc(func() { close(t.slow) })
	go func() {
		defer t.Cancel()
		if t.run(ctx, &attempt{scheduler: s, policy: policy, markSlow: markSlow}, work) {
			t.run(ctx, &attempt{scheduler: s, policy: policy, markSlow: markSlow, isSlow: true}, work)
		}
		wanted := ctx.Err() == nil
		if !wanted {
			var none T // the work may have stopped halfway
			t.value, t.err = none, context.Cause(ctx)
		}
		close(t.done)
		if wanted && t.abandoned.Load() {
			s.changed()
		}
	}()
	return t
}

func (t *Task[T]) run(ctx context.Context, a *attempt, work func(context.Context) T) (evicted bool) {
	ctx, a.evict = context.WithCancel(context.WithValue(ctx, attemptKey{}, a))
	defer a.evict()
	if a.acquire(ctx) {
		t.err = crash.Catch(func() { t.value = work(ctx) })
	}
	return a.release()
}

// Cancel stops work that nobody needs any more.
func (t *Task[T]) Cancel() {
	if cancel := t.cancel.Swap(nil); cancel != nil {
		(*cancel)()
	}
}

// Done reports whether the task has finished.
func (t *Task[T]) Done() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// Wait returns the result, or ErrPending when the policy ends the wait. Any other error is a panic or a cancellation, and comes with no value.
func (t *Task[T]) Wait(policy Policy) (value T, _ error) {
	switch {
	case t.Done():
	case t.scheduler.changed == nil || policy.Grace == Forever:
		<-t.done
	case !t.abandoned.Load():
		t.await(policy)
		if !t.Done() {
			t.abandoned.Store(true)
		}
	}
	if !t.Done() {
		return value, ErrPending
	}
	return t.value, t.err
}

func (t *Task[T]) await(policy Policy) {
	var deadline <-chan time.Time
	if !policy.Deadline.IsZero() {
		deadline = time.After(time.Until(policy.Deadline))
	}
	for isSlow := false; !isSlow; {
		select {
		case <-t.done:
			return
		case <-deadline:
			return
		case <-t.slow:
			isSlow = true
		case <-time.After(SlowAfter):
			// If the project has slow tasks running, this task may be queued behind many more, so treat it as slow too.
			isSlow = t.scheduler.hasSlowWork(policy.Owner)
		}
	}
	select {
	case <-t.done:
	case <-time.After(policy.Grace - time.Since(t.started)):
	}
}
