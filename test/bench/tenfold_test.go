package bench

import (
	"flag"
	"fmt"
	"testing"
)

// BenchmarkTenfold compares a fleet with one that is ten times as large.
func BenchmarkTenfold(b *testing.B) {
	t := newTable(fmt.Sprintf("%d and %d applications in %s", *size, 10**size, *formatName))
	defer t.print()
	rival := fmt.Sprint("at ", *size, ":")

	small, _, ctl := newSession(b, *size).contest(t, *runs)
	small.one = ctl.one()
	small.peak = max(small.peak, ctl.peak())
	ctl.close()

	large, floor, ctl := newSession(b, 10**size).contest(t, largeRuns())
	defer ctl.close()
	t.ratio("First sync, cold cache", large.first.took, "floor", floor.first.took, 1.4)
	t.ratio("Commit to the base", large.base.took, "floor", floor.base.took, 2.2)
	t.ratio("Our CPU in the first sync", large.first.cpu.ours(), rival, small.first.cpu.ours(), 11)
	t.limitBeside("Requests an application in the first sync", large.requests, rival, small.requests, "", 6.5)
	t.cpu("the first sync", large.first.cpu, floor.first.cpu)
	t.cpu("the base", large.base.cpu, floor.base.cpu)
	t.ratio("Commit to one overlay", ctl.one(), rival, small.one, 1.3)
	t.limitBeside("Peak memory", max(large.peak, ctl.peak()), rival, small.peak, "MiB", 600)
}

// largeRuns is one unless -runs was given, since each takes many minutes.
func largeRuns() int {
	count := 1
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "runs" {
			count = *runs
		}
	})
	return count
}
