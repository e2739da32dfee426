package bench

import (
	"fmt"
	"time"
)

// outcome is what a contender's runs took. Only ours has requests and a peak.
type outcome struct {
	first, base cost
	one         time.Duration
	// requests are those of the first sync, for each application.
	requests float64
	peak     float64
}

// contest lands the first sync and a commit to the base, by the floor and by the controller in turn, each time on a new cluster.
// It returns the medians, the highest peak, and the last controller, which is still running.
func (s *session) contest(t table, runs int) (ours, floor outcome, last *controller) {
	var ourRuns, floorRuns []outcome
	for run := 1; run <= runs; run++ {
		if last != nil {
			last.close()
		}
		label := fmt.Sprintf("%d applications, run %d of %d: ", s.n, run, runs)
		floor = s.floor()
		t.note(label+"floor", "first sync %s, base %s", seconds(floor.first.took), seconds(floor.base.took))
		last = s.newCluster().newController(0)
		ours = last.coldStart()
		t.besideFloor(label+"first sync", ours.first.took, floor.first.took)
		ours.base = last.base(run)
		t.besideFloor(label+"base", ours.base.took, floor.base.took)
		ours.peak = last.peak()
		ourRuns = append(ourRuns, ours)
		floorRuns = append(floorRuns, floor)
	}
	return summarize(ourRuns), summarize(floorRuns), last
}

func summarize(runs []outcome) (all outcome) {
	var firsts, bases []cost
	for _, run := range runs {
		firsts = append(firsts, run.first)
		bases = append(bases, run.base)
		all.peak = max(all.peak, run.peak)
	}
	all.first = medianCost(firsts)
	all.base = medianCost(bases)
	all.one = medianOf(runs, func(o outcome) time.Duration { return o.one })
	all.requests = medianOf(runs, func(o outcome) float64 { return o.requests })
	return all
}

// coldStart measures the first sync. Its CPU time and requests run on until the controller rests.
func (ctl *controller) coldStart() outcome {
	before := ctl.requests()
	first := costOf(ctl.usage, ctl.first)
	return outcome{first: first, requests: (ctl.requests() - before) / float64(ctl.n)}
}

func (ctl *controller) base(revision int) cost {
	ctl.profile("base", ctl.perApplication(6*time.Millisecond))
	return costOf(ctl.usage, func() time.Duration { return ctl.land(ctl.n, ctl.format.base(revision)) })
}
