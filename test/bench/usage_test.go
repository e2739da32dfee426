package bench

import (
	"cmp"
	"os"
	"slices"
	"time"
)

// usage is CPU time, by who used it. The harness is the benchmark's own process.
type usage struct{ controller, workers, server, harness time.Duration }

func (u usage) ours() time.Duration { return u.controller + u.workers }

func (u usage) since(before usage) usage {
	return usage{u.controller - before.controller, u.workers - before.workers, u.server - before.server, u.harness - before.harness}
}

// usageOf returns what the processes have used since they started.
func usageOf(clusters []*cluster, controllers ...*controller) usage {
	u := usage{harness: process(os.Getpid()).cpu()}
	for _, c := range clusters {
		u.server += c.server.cpu()
	}
	for _, ctl := range controllers {
		if ctl.process != 0 {
			u.controller += ctl.process.cpu()
			u.workers += ctl.process.descendantsCPU()
		}
	}
	return u
}

// cost is what one operation took.
type cost struct {
	took time.Duration
	cpu  usage
}

// costOf adds the CPU time, as read gives it, to the time that an operation reports.
func costOf(read func() usage, operation func() time.Duration) cost {
	before := read()
	took := operation()
	return cost{took, read().since(before)}
}

// medianCost takes the median of each figure apart.
func medianCost(costs []cost) cost {
	return cost{
		took: medianOf(costs, func(c cost) time.Duration { return c.took }),
		cpu: usage{
			controller: medianOf(costs, func(c cost) time.Duration { return c.cpu.controller }),
			workers:    medianOf(costs, func(c cost) time.Duration { return c.cpu.workers }),
			server:     medianOf(costs, func(c cost) time.Duration { return c.cpu.server }),
			harness:    medianOf(costs, func(c cost) time.Duration { return c.cpu.harness }),
		},
	}
}

func medianOf[T any, F cmp.Ordered](samples []T, figure func(T) F) F {
	figures := make([]F, len(samples))
	for i, sample := range samples {
		figures[i] = figure(sample)
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}
