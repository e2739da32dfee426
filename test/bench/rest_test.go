package bench

import "time"

// awaitRest returns after a period in which no state was written and the controllers were all but idle.
// It never asks for /metrics, since a scrape lists every application.
func (c *cluster) awaitRest(period time.Duration, controllers ...*controller) {
	// A controller that is never idle must not stall the run, so a long silence will do too.
	const silence = 30 * time.Second
	idle := time.Duration(len(controllers)) * period / 10
	called := time.Now()
	type sample struct {
		at  time.Time
		cpu time.Duration
	}
	var window []sample
	c.await("the controller to rest", func() bool {
		now := sample{time.Now(), usageOf(nil, controllers...).ours()}
		window = append(window, now)
		if now.at.Sub(window[0].at) < period {
			return false
		}
		used := now.cpu - window[0].cpu
		window = window[1:]
		unwritten := time.Since(*c.stateWritten.Load())
		return (unwritten > period && used < idle) || min(unwritten, time.Since(called)) > silence
	})
}

func (ctl *controller) rest() { ctl.awaitRest(time.Second, ctl) }

// settle is rest for when no write shows that the controller has begun. One scrape confirms that it has made its passes.
func (ctl *controller) settle() {
	ctl.await("the controller to make its passes", func() bool {
		ctl.rest()
		metrics := get(ctl.listen, "/metrics")
		return sum(metrics, "reconciler_passes_total") >= float64(ctl.n) && !isBusy(metrics)
	})
}

func isBusy(metrics []byte) bool {
	return sum(metrics, "reconciler_passes_queued")+sum(metrics, "reconciler_passes_running") > 0
}
