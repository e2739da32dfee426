package fleet

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

// stallTimeout is how long inParallel waits for any worker to make progress before it starts more workers.
const stallTimeout = 20 * time.Millisecond

// forEach calls work for every application in parallel. A panic becomes an error of the application that caused it.
func forEach(apps []*App, work func(*App)) {
	inParallel(apps, func(app *App) {
		if err := crash.Catch(func() { work(app) }); err != nil {
			app.report(finding.At(object.Position{}, "%v", err))
		}
	})
}

// holdsForAll tests items in parallel, until one fails or panics.
func holdsForAll[T any](items []T, holds func(T) bool) bool {
	var failed atomic.Bool
	inParallel(items, func(item T) {
		passed := false
		if !failed.Load() {
			_ = crash.Catch(func() { passed = holds(item) }) // the full load that follows reports the panic
		}
		if !passed {
			failed.Store(true)
		}
	})
	return !failed.Load()
}

// inParallel calls work for every item. Most calls hit a cache, so it starts
// one worker per core, and adds more only when all are blocked, for example on a slow server.
func inParallel[T any](items []T, work func(T)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	defer workers.Wait()
	taken := make(chan struct{})
	allTaken := sync.OnceFunc(func() { close(taken) })
	run := func() {
		for i := int(next.Add(1)); i <= len(items); i = int(next.Add(1)) {
			work(items[i-1])
		}
		allTaken()
	}
	for more, seen := runtime.GOMAXPROCS(0), int64(0); ; seen = next.Load() {
		for range more {
			workers.Go(run)
		}
		for stalled := false; !stalled; stalled, seen = seen == next.Load(), next.Load() {
			select {
			case <-taken:
				return
			case <-time.After(stallTimeout):
			}
		}
		more = min(2*more, len(items))
	}
}
