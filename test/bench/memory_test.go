package bench

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// workerPeak follows the largest worker of a controller. It samples, since a worker may end before the peak is read.
type workerPeak struct {
	parent process
	stop   func()

	mu   sync.Mutex
	most float64
}

func sampleWorkers(parent process) *workerPeak {
	ctx, cancel := context.WithCancel(context.Background())
	w := &workerPeak{parent: parent, stop: cancel}
	go func() {
		for ctx.Err() == nil {
			w.sample()
			time.Sleep(250 * time.Millisecond)
		}
	}()
	return w
}

// sample returns the peak so far, in MiB.
func (w *workerPeak) sample() float64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.most = max(w.most, w.parent.largestChild())
	return w.most
}

// peak is the most memory that was resident, with a worker on every core if one was used.
func (ctl *controller) peak() float64 {
	return ctl.memory("VmHWM") + ctl.workers.sample()*float64(runtime.GOMAXPROCS(0))
}

// memory returns one of Linux's figures, in MiB.
func (ctl *controller) memory(figure string) float64 {
	size := ctl.process.memory(figure)
	if size == 0 {
		ctl.Fatal("the controller has ended")
	}
	return size
}
