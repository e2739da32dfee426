package isolate

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"
)

// Limits bound one evaluation.
type Limits struct {
	// Time is CPU time, so that a busy machine or a slow server does not fail an evaluation.
	Time time.Duration
	MiB  int
}

// A worker's exit status says which limit it has exceeded.
const (
	statusTime   = 70
	statusMemory = 71
	statusSize   = 72
)

// maxResultSize protects the parent process, which has no memory limit.
const maxResultSize = 64 << 20

// LimitError is the error of an evaluation that exceeded a limit. Retrying the same input would fail again.
type LimitError string

func (e LimitError) Error() string { return string(e) }

func (l Limits) explain(ended *os.ProcessState) error {
	const text = "its evaluation passed the limit of %v %s; look for an endless loop, or raise --evaluation-%s"
	switch ended.ExitCode() {
	case statusTime:
		return LimitError(fmt.Sprintf(text, l.Time, "of processor time", "time"))
	case statusMemory:
		return LimitError(fmt.Sprintf(text, l.MiB, "MiB", "memory"))
	case statusSize:
		return LimitError(fmt.Sprintf("it yields more than the limit of %d MiB; split it", maxResultSize>>20))
	}
	return fmt.Errorf("its evaluation crashed (%v)", ended)
}

// TimeExtender may be implemented by an input, or by the response to a worker's request.
// It raises the evaluation's time limit, for when the input turns out to be large.
type TimeExtender interface {
	// TimeFactor returns the factor by which to multiply Limits.Time.
	TimeFactor() int
}

// extend raises the time limit if a message to the worker is a TimeExtender.
func (l *Limits) extend(usual time.Duration, message any) {
	if extender, extends := message.(TimeExtender); extends {
		l.Time = usual * time.Duration(extender.TimeFactor())
	}
}

// enforce watches this worker process until stop is called, and exits it if it exceeds the memory or CPU time limit.
// allowed holds the time limit, which may be raised meanwhile.
func (l Limits) enforce(allowed *atomic.Int64) (stop func()) {
	bytes := uint64(l.MiB) << 20
	began := cpuTime()
	parent := os.Getppid()
	debug.SetMemoryLimit(int64(bytes) / 4 * 3) // collect garbage before the limit is reached
	ticker, stopped := time.NewTicker(10*time.Millisecond), make(chan struct{})
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			if os.Getppid() != parent { // the parent has died, so nobody needs the result
				os.Exit(1)
			}
			if memoryInUse() > bytes {
				os.Exit(statusMemory)
			}
			if cpuTime()-began > time.Duration(allowed.Load()) {
				os.Exit(statusTime)
			}
		}
	}()
	return func() {
		ticker.Stop()
		stopped <- struct{}{}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // these arguments are always valid
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}
