package background_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/base/crash"
)

// machine has two cores, and virtual time.
type machine struct {
	*testing.T
	scheduler              *background.Scheduler
	changes, running, most atomic.Int64
}

func onMachine(t *testing.T, test func(*machine)) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{T: t}
		m.scheduler = background.NewScheduler(2, func() { m.changes.Add(1) })
		test(m)
	})
}

// work returns a function that runs for some time, and reports whether it finished without being cancelled.
func (m *machine) work(takes time.Duration) func(context.Context) bool {
	return func(ctx context.Context) bool {
		m.most.Store(max(m.most.Load(), m.running.Add(1)))
		defer m.running.Add(-1)
		select {
		case <-time.After(takes):
			return true
		case <-ctx.Done():
			return false
		}
	}
}

func (m *machine) start(owner string, takes time.Duration) *background.Task[bool] {
	defer synctest.Wait()
	return background.Start(m.Context(), m.scheduler, background.Policy{Owner: owner}, m.work(takes))
}

// expect waits for a task, and checks the error and the length of the wait.
func (m *machine) expect(task *background.Task[bool], policy background.Policy, want error, after time.Duration) {
	m.Helper()
	began := time.Now()
	ended, err := task.Wait(policy)
	if !errors.Is(err, want) || ended != (want == nil) || time.Since(began) != after {
		m.Errorf("got %v and %v after %s, want %v after %s", ended, err, time.Since(began), want, after)
	}
}

func TestSlowWorkIsWaitedForOnceAndThenAnnounced(t *testing.T) {
	onMachine(t, func(m *machine) {
		task, policy := m.start("a", time.Minute), background.Policy{Owner: "a"}
		m.expect(task, policy, background.ErrPending, background.SlowAfter)
		m.expect(task, policy, background.ErrPending, 0)
		time.Sleep(time.Minute)
		m.expect(task, policy, nil, 0)
		if m.changes.Load() != 1 {
			m.Errorf("%d changes were announced", m.changes.Load())
		}
	})
}

func TestPolicies(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.expect(m.start("a", time.Minute), background.Policy{Grace: background.Forever}, nil, time.Minute)
		m.expect(m.start("a", 3*time.Second), background.Policy{Grace: 5 * time.Second}, nil, 3*time.Second)
		m.expect(m.start("a", time.Minute), background.Policy{Grace: 5 * time.Second}, background.ErrPending, 5*time.Second)
		m.expect(m.start("b", time.Second), background.Policy{Deadline: time.Now().Add(time.Millisecond)}, background.ErrPending, time.Millisecond)
	})
}

func TestManyRunawaysOfOneOwnerKeepNobodyOut(t *testing.T) {
	onMachine(t, func(m *machine) {
		for range 100 {
			m.start("greedy", time.Hour)
		}
		m.expect(m.start("other", time.Millisecond), background.Policy{Grace: background.Forever}, nil, background.SlowAfter+time.Millisecond)

		time.Sleep(time.Minute)
		m.expect(m.start("greedy", time.Millisecond), background.Policy{Owner: "greedy"}, nil, time.Millisecond)
		m.expect(m.start("other", 3*time.Second), background.Policy{Grace: background.Forever}, nil, 3*time.Second)
		// Two tasks have fast slots, and two have slow slots. An evicted task may still be ending as the next starts.
		if m.most.Load() > 5 {
			m.Errorf("%d ran at once", m.most.Load())
		}
	})
}

func TestWorkThatWasStoppedForLackOfRoomIsDoneLater(t *testing.T) {
	onMachine(t, func(m *machine) {
		var tasks []*background.Task[bool]
		for range 10 {
			tasks = append(tasks, m.start("a", 2*time.Second))
		}
		time.Sleep(time.Minute)
		for _, task := range tasks {
			m.expect(task, background.Policy{}, nil, 0)
		}
	})
}

func TestWorkThatWaitsForAServerLendsItsCore(t *testing.T) {
	onMachine(t, func(m *machine) {
		var waiting []*background.Task[bool]
		for range 10 {
			waiting = append(waiting, background.Start(m.Context(), m.scheduler, background.Policy{}, func(ctx context.Context) bool {
				background.Idle(ctx, func() { time.Sleep(10 * time.Second) })
				return ctx.Err() == nil
			}))
		}
		time.Sleep(time.Second)
		m.expect(m.start("", time.Millisecond), background.Policy{}, nil, time.Millisecond)
		m.expect(waiting[0], background.Policy{}, background.ErrPending, 0)
		time.Sleep(10 * time.Second)
		for _, task := range waiting {
			m.expect(task, background.Policy{}, nil, 0)
		}
	})
}

func TestWorkThatNobodyAsksForIsCancelled(t *testing.T) {
	onMachine(t, func(m *machine) {
		memo := background.NewMemo[string, bool](m.scheduler)
		for sweeps, want := range []int64{1, 0} {
			if sweeps == 0 {
				_, _ = memo.Get(m.Context(), "key", background.Policy{}, m.work(time.Hour))
			}
			memo.Sweep()
			synctest.Wait()
			if m.running.Load() != want || m.changes.Load() != 0 {
				m.Errorf("after %d sweeps, %d run, and %d changes were announced", sweeps+1, m.running.Load(), m.changes.Load())
			}
		}
	})
}

func TestCancelledWorkHasNoResult(t *testing.T) {
	onMachine(t, func(m *machine) {
		ctx, cancel := context.WithCancel(m.Context())
		value, err := background.Start(ctx, m.scheduler, background.Policy{}, func(context.Context) string {
			cancel()
			return "half done"
		}).Wait(background.Policy{})
		if value != "" || !errors.Is(err, context.Canceled) {
			m.Errorf("got %q, with error %v", value, err)
		}
	})
}

func TestAPanicIsTheErrorOfItsTask(t *testing.T) {
	onMachine(t, func(m *machine) {
		for range 3 { // more than there are cores
			_, err := background.Start(m.Context(), m.scheduler, background.Policy{}, func(context.Context) bool { panic("a bug") }).Wait(background.Policy{})
			if _, crashed := errors.AsType[*crash.Error](err); !crashed {
				m.Errorf("got %v", err)
			}
		}
	})
}

func TestAFollowUpGoesBeforeItsProjectsQueue(t *testing.T) {
	onMachine(t, func(m *machine) {
		const takes = 100 * time.Millisecond
		for range 8 {
			m.start("a", takes)
		}
		policy := background.Policy{Owner: "a"}.FollowUp()
		m.expect(background.Start(m.Context(), m.scheduler, policy, m.work(takes)), policy, nil, 2*takes)
	})
}
