package bench

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkFleet lands the same commits by the script, the floor and the controller, each on a new cluster.
func BenchmarkFleet(b *testing.B) {
	s := newSession(b, *size)
	t := newTable(fmt.Sprintf("%d applications in %s", s.n, *formatName))
	defer t.print()
	script := s.script()
	t.note("Script", "first sync %s, base %s, one overlay %s", seconds(script.first), seconds(script.base), seconds(script.one))
	ours, floor, ctl := s.contest(t, *runs)
	defer ctl.close()
	t.ratio("First sync, cold cache", ours.first.took, "floor", floor.first.took, 1.4)
	t.ratio("Commit to the base", ours.base.took, "floor", floor.base.took, 2)
	t.limit("Requests an application in the first sync", ours.requests, "", 6.5)
	t.cpu("the first sync", ours.first.cpu, floor.first.cpu)
	t.cpu("the base", ours.base.cpu, floor.base.cpu)
	one := ctl.one()
	t.ratio("Commit to one overlay", one, "script", script.one, 0.15)
	t.besideFloor("  the same", one, floor.one)
	t.ratio("A hand edit healed", ctl.heal(), "script, one overlay", script.one, 1.0/8)
	ctl.noteOvertaking(t)
	ctl.previews(t, script.one)
	t.limit("Idle", 100*ctl.idle(), "% of a core", 1)
	t.limit("Peak memory", max(ours.peak, ctl.peak()), "MiB", 220*max(float64(s.n)/1000, 1))
	t.note("Of that, the program's own file", "%.0f MiB", ctl.memory("RssFile"))
	t.limit("Writes after a restart", float64(ctl.restart()), "", 0)
}

// BenchmarkLoop is the controller's part alone, for tuning. It has nothing to compare with.
func BenchmarkLoop(b *testing.B) {
	ctl := newSession(b, *size).newCluster().newController(0)
	defer ctl.close()
	t := newTable("The controller alone")
	defer t.print()
	cold := ctl.coldStart()
	t.note("First sync, cold cache", "%s, our CPU %s", seconds(cold.first.took), seconds(cold.first.cpu.ours()))
	t.note("Requests an application in the first sync", "%.3g", cold.requests)
	base := medianCost([]cost{ctl.base(1), ctl.base(2), ctl.base(3)})
	t.note("Commit to the base", "%s, our CPU %s", seconds(base.took), seconds(base.cpu.ours()))
	t.note("Commit to one overlay", "%s", seconds(ctl.one()))
	t.note("A hand edit healed", "%s", seconds(ctl.heal()))
	ctl.noteOvertaking(t)
	t.note("Peak memory", "%.0f MiB, of which its file %.0f", ctl.peak(), ctl.memory("RssFile"))
}

// BenchmarkFirstSync is short enough to be repeated, as a comparison of two builds needs.
func BenchmarkFirstSync(b *testing.B) {
	ctl := newSession(b, *size).newCluster().newController(0)
	defer ctl.close()
	t := newTable("The first sync alone")
	defer t.print()
	t.note("First sync, cold cache", "%.3g s", ctl.first().Seconds())
	ctl.profile("rest", time.Second)
	t.note("Peak memory", "%.0f MiB, of which its file %.0f", ctl.peak(), ctl.memory("RssFile"))
}

func (ctl *controller) noteOvertaking(t table) {
	one, all := ctl.overtake()
	t.note("One overlay, while the base lands", "%.3g s, of %.3g s", one.Seconds(), all.Seconds())
}

// previews edits one overlay in the work tree, anew for each run.
func (ctl *controller) previews(t table, scriptOne time.Duration) {
	defer ctl.repo.Git("checkout", "--", ".")
	preview := func(args ...string) time.Duration {
		run := func(round int) time.Duration {
			ctl.repo.Write(ctl.format.overlay(appName(0), 200+round))
			return timed(func() {
				ctl.run(1, nil, append([]string{ctl.program, "diff", "apps", "--cache-dir", ctl.cache}, args...)...)
			})
		}
		run(0) // it warms the cache
		return median(5, run)
	}
	t.ratio("diff --base, warm", preview("--base", "HEAD"), "script, one overlay", scriptOne, 3)
	t.ratio("diff --app, warm", preview("--app", appName(0), "--kubeconfig", ctl.kubeconfig), "script, one overlay", scriptOne, 3)
}

// BenchmarkValidate compares a cold validate with the format's own program.
func BenchmarkValidate(b *testing.B) {
	s := newSession(b, *size)
	t := newTable(fmt.Sprintf("%d applications in %s", s.n, *formatName))
	defer t.print()
	ours := timed(func() { s.run(0, nil, s.program, "validate", "apps", "--cache-dir", s.TempDir()) })
	theirs, most := timed(func() { s.renderAll(s.n) }), 0.5
	if *formatName == "cue" { // it can also take all packages at once
		theirs, most = min(theirs, timed(func() { s.run(0, nil, cueExport("./overlays/...")...) })), 1.5
	}
	t.ratio("validate, cold", ours, *formatName, theirs, most)
}
