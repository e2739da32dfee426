package memo_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reconciler/reconciler/internal/base/memo"
)

func TestConcurrentCallersShareOneComputation(t *testing.T) {
	var m memo.Map[string, int32]
	var computed atomic.Int32
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if got := m.Get("key", func() int32 { return computed.Add(1) }); got != 1 {
				t.Errorf("got %d, want the first result", got)
			}
		})
	}
	callers.Wait()
	m.Forget("key")
	if got := m.Get("key", func() int32 { return computed.Add(1) }); got != 2 {
		t.Errorf("after Forget, got %d, want a second computation", got)
	}
}

func TestTryCachesOnlyASuccess(t *testing.T) {
	var m memo.Map[string, string]
	try := func(value string, err error) (string, error) {
		return m.Try("key", func() (string, error) { return value, err })
	}
	if _, err := try("", errors.New("timeout")); err == nil {
		t.Error("the error was not returned")
	}
	for _, value := range []string{"first", "second"} {
		if got, err := try(value, nil); got != "first" || err != nil {
			t.Errorf("got %q and %v, want the first success", got, err)
		}
	}
}

func TestSweepDropsOnlyUnusedKeys(t *testing.T) {
	var m memo.Map[string, string]
	get := func(key, value string) string { return m.Get(key, func() string { return value }) }
	get("used", "a")
	get("unused", "b")
	m.Sweep(nil)
	get("used", "c")
	var dropped []string
	m.Sweep(func(value string) { dropped = append(dropped, value) })
	got := slices.Concat(dropped, []string{get("used", "d"), get("unused", "e")})
	if !slices.Equal(got, []string{"b", "a", "e"}) {
		t.Errorf("dropped, kept and recomputed: %q", got)
	}
}

func TestKeysIncludeARunningComputation(t *testing.T) {
	var m memo.Map[string, []string]
	if got := m.Get("running", m.Keys); !slices.Equal(got, []string{"running"}) {
		t.Errorf("during the computation, the keys were %q", got)
	}
	m.Forget("running")
	if got := m.Keys(); len(got) != 0 {
		t.Errorf("after Forget, the keys are %q", got)
	}
}
