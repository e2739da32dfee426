// Package background runs work such as renders, so that one project's slow work cannot delay the other projects.
//
// A task starts in a fast slot, of which there is one for each core. If the task runs for longer than SlowAfter, it
// moves to a slow slot and its caller stops waiting. If no slow slot is free, the task is cancelled and queued again.
package background

import (
	"context"
	"slices"
	"sync"
	"time"
)

// SlowAfter is how long a task may run before it counts as slow.
const SlowAfter = 500 * time.Millisecond

// Scheduler limits how many tasks run at once, and serves the projects that own them round-robin. It is safe for concurrent use.
type Scheduler struct {
	cores   int
	changed func()

	mu sync.Mutex
	// fast and slow count the slots in use.
	fast, slow int
	owners     map[string]*owner
	// order lists the owners that have tasks, the least recently served first.
	order []*owner
}

// owner holds the slot counts and queues of one project.
type owner struct {
	name       string
	fast, slow int
	// fastQueue holds new tasks, and slowQueue holds tasks that are known to be slow.
	fastQueue, slowQueue []*slot
}

// slot is permission for one task to run. The granted channel is closed when the task may start.
type slot struct {
	owner   *owner
	granted chan struct{}
	// isSlow is guarded by the scheduler's mutex.
	isSlow bool
}

// NewScheduler returns a scheduler that calls changed when a task finishes after its caller
// has stopped waiting. If changed is nil, callers always wait.
func NewScheduler(cores int, changed func()) *Scheduler {
	return &Scheduler{cores: cores, changed: changed, owners: map[string]*owner{}}
}

// acquire waits for a fast or a slow slot. It returns nil if ctx ends first.
func (s *Scheduler) acquire(ctx context.Context, policy Policy, slow bool) *slot {
	sl := s.enqueue(policy, slow)
	select {
	case <-sl.granted:
		return sl
	case <-ctx.Done():
		s.release(sl)
		return nil
	}
}

func (s *Scheduler) enqueue(policy Policy, slow bool) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.owners[policy.Owner]
	if o == nil {
		o = &owner{name: policy.Owner}
		s.owners[o.name] = o
		s.order = slices.Insert(s.order, 0, o)
	}
	sl := &slot{owner: o, granted: make(chan struct{}), isSlow: slow}
	switch {
	case slow:
		o.slowQueue = append(o.slowQueue, sl)
	case policy.ahead:
		o.fastQueue = slices.Insert(o.fastQueue, 0, sl)
	default:
		o.fastQueue = append(o.fastQueue, sl)
	}
	s.dispatch()
	return sl
}

// release frees a granted slot, or removes a waiting slot from its queue.
func (s *Scheduler) release(sl *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := sl.owner
	select {
	case <-sl.granted:
		s.count(sl, -1)
	default:
		same := func(other *slot) bool { return other == sl }
		o.fastQueue = slices.DeleteFunc(o.fastQueue, same)
		o.slowQueue = slices.DeleteFunc(o.slowQueue, same)
	}
	if o.fast+o.slow+len(o.fastQueue)+len(o.slowQueue) == 0 {
		delete(s.owners, o.name)
		s.order = slices.DeleteFunc(s.order, func(other *owner) bool { return other == o })
	}
	s.dispatch()
}

// demote exchanges a fast slot for a slow slot, and reports whether a slow slot was free.
func (s *Scheduler) demote(sl *slot) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasFreeSlowSlot(sl.owner) {
		return false
	}
	s.count(sl, -1)
	sl.isSlow = true
	s.count(sl, 1)
	s.dispatch()
	return true
}

// hasFreeSlowSlot reports whether a project may run another slow task.
// The total is limited to one for each core, to bound memory, but a project may always run one.
func (s *Scheduler) hasFreeSlowSlot(o *owner) bool { return o.slow == 0 || s.slow < s.cores }

func (s *Scheduler) hasSlowWork(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.owners[name]
	return o != nil && o.slow > 0
}

func (s *Scheduler) count(sl *slot, n int) {
	if sl.isSlow {
		s.slow += n
		sl.owner.slow += n
	} else {
		s.fast += n
		sl.owner.fast += n
	}
}

func (s *Scheduler) dispatch() {
	for i := 0; i < len(s.order); {
		o := s.order[i]
		var next *slot
		switch {
		case len(o.fastQueue) > 0 && s.fast < s.cores:
			next, o.fastQueue = o.fastQueue[0], o.fastQueue[1:]
		case len(o.slowQueue) > 0 && s.hasFreeSlowSlot(o):
			next, o.slowQueue = o.slowQueue[0], o.slowQueue[1:]
		default:
			i++
			continue
		}
		s.count(next, 1)
		close(next.granted)
		s.order = append(slices.Delete(s.order, i, i+1), o)
	}
}
