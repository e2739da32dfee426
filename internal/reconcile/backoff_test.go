package reconcile

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/state"
)

func TestHealsBackOffInAFightAndRecoverAfterIt(t *testing.T) {
	var p appBackoff
	plan := &diff.App{Heal: true, Application: &fleet.App{}, Record: &state.Record{}}
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	heal := func() int {
		wait := max(p.notBefore(plan, now).Sub(now), 0)
		now = now.Add(wait)
		p.requeueAt(Outcome{Plan: plan, Synced: true}, now)
		return int(wait.Seconds())
	}
	var waits []int
	for range 14 {
		waits = append(waits, heal())
	}
	if want := []int{0, 0, 0, 2, 6, 18, 54, 162, 300, 300, 300, 300, 300, 300}; !slices.Equal(waits, want) {
		t.Errorf("the waits are %v s, want %v", waits, want)
	}
	now = now.Add(quietPeriod + time.Second)
	if heal() != 0 {
		t.Error("a heal after a rest has to wait")
	}
}

func TestErrorsBackOffUntilAReconciliationSucceeds(t *testing.T) {
	var p appBackoff
	now, failed := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Outcome{Err: errors.New("unreachable")}
	var waits []time.Duration
	for _, o := range []Outcome{failed, failed, failed, {}, failed} {
		wait := max(p.requeueAt(o, now).Sub(now), 0)
		waits = append(waits, wait/time.Second)
		now = now.Add(wait)
	}
	if want := []time.Duration{1, 2, 4, 0, 1}; !slices.Equal(waits, want) {
		t.Errorf("the waits are %d s, want %d", waits, want)
	}
}

func TestEventsDuringAShortOutageDoNotLengthenTheWait(t *testing.T) {
	var p appBackoff
	now, failed := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Outcome{Err: errors.New("unreachable")}
	now = p.requeueAt(failed, now)
	for range 20 {
		if wait := p.requeueAt(failed, now).Sub(now); wait != 2*time.Second {
			t.Fatalf("the wait is %v, want 2s", wait)
		}
		now = now.Add(500 * time.Millisecond)
	}
	p.requeueAt(Outcome{}, now)
	if wait := p.requeueAt(failed, now).Sub(now); wait != time.Second {
		t.Errorf("after a success the wait is %v, want 1s", wait)
	}
}

func TestAClockSetBackDelaysNoHeal(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	p := appBackoff{heals: freeHeals, lastHeal: now.Add(3 * time.Hour)}
	if due := p.notBefore(&diff.App{Heal: true, Application: &fleet.App{}, Record: &state.Record{}}, now); due.After(now) {
		t.Errorf("it is due at %v", due)
	}
}
