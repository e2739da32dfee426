package background

import (
	"context"
	"sync"
	"time"
)

// attempt is one run of a task's function. It holds one of the scheduler's slots, except while the function waits inside Idle.
type attempt struct {
	scheduler *Scheduler
	policy    Policy
	// markSlow is called once the function has run for longer than SlowAfter.
	// If the scheduler has no slot for slow tasks free at that moment, evict is called too, and cancels the function.
	markSlow func()
	evict    context.CancelFunc

	mu      sync.Mutex
	slot    *slot
	timer   *time.Timer
	isSlow  bool
	evicted bool
}

type attemptKey struct{}

// acquire waits for a slot, and reports whether the slot was granted before ctx ended.
func (a *attempt) acquire(ctx context.Context) bool {
	a.mu.Lock()
	slow := a.isSlow
	a.mu.Unlock()
	granted := a.scheduler.acquire(ctx, a.policy, slow)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.slot = granted
	if granted != nil && !slow && a.scheduler.changed != nil && a.policy.Grace != Forever {
		a.timer = time.AfterFunc(SlowAfter, func() { a.expire(granted) })
	}
	return granted != nil
}

func (a *attempt) expire(granted *slot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.slot != granted {
		return
	}
	a.isSlow = true
	a.markSlow()
	if !a.scheduler.demote(granted) {
		a.evicted = true
		a.evict()
	}
}

// release frees the slot, and reports whether the work was evicted and must run again.
func (a *attempt) release() (evicted bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.slot != nil {
		a.scheduler.release(a.slot)
		a.slot = nil
	}
	return a.evicted
}

// Idle calls wait, a function that may block on the network. While it blocks, the calling task gives up its slot so that another task can run.
func Idle(ctx context.Context, wait func()) {
	const lendAfter = 20 * time.Millisecond
	a, isTask := ctx.Value(attemptKey{}).(*attempt)
	if !isTask {
		wait()
		return
	}
	ended, lent := make(chan struct{}), make(chan struct{})
	lending := time.AfterFunc(lendAfter, func() {
		defer close(lent)
		a.release()
		select {
		case <-ended:
		case <-time.After(SlowAfter):
			a.markSlow()
		}
	})
	defer func() {
		close(ended)
		if !lending.Stop() {
			<-lent
			a.acquire(ctx)
		}
	}()
	wait()
}
