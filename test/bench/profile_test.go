package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// profile takes a CPU profile in the background, and then a heap profile, if they were asked for.
// It first waits for the one before, since a process takes one at a time.
func (ctl *controller) profile(name string, period time.Duration) {
	if *profiles == "" {
		return
	}
	ctl.profiling.Wait()
	ctl.check(os.MkdirAll(*profiles, 0o755))
	ctl.await("the profiler", func() bool { return get(ctl.profiler, "/debug/pprof/") != nil })
	benchmark := strings.ReplaceAll(strings.TrimPrefix(ctl.Name(), "Benchmark"), "/", "-")
	file := filepath.Join(*profiles, fmt.Sprintf("%s-%d-%s", benchmark, ctl.n, name))
	ctl.profiling.Go(func() {
		ctl.keep(file+".cpu", fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", max(period.Seconds(), 1)))
		ctl.keep(file+".heap", "/debug/pprof/heap?gc=1")
	})
}

func (ctl *controller) keep(file, path string) {
	content := get(ctl.profiler, path)
	if len(content) == 0 {
		ctl.Logf("the controller ended before it gave %s", file)
	} else if err := os.WriteFile(file, content, 0o644); err != nil {
		ctl.Error(err)
	}
}

// perApplication makes a period that grows with the fleet.
func (s *session) perApplication(d time.Duration) time.Duration { return time.Duration(s.n) * d }
