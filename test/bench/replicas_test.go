package bench

import (
	"time"
)

// replicaSet is the controllers that share some destinations.
type replicaSet struct {
	*destinations
	replicas []*controller
	// revision grows with each commit, so that each is a change.
	revision int
}

func (d *destinations) newReplicaSet(count int) *replicaSet {
	r := &replicaSet{destinations: d}
	for range count {
		r.replicas = append(r.replicas, d.home().newControllerSeenBy(d.seen, 0))
	}
	return r
}

func (r *replicaSet) close() {
	for _, ctl := range r.replicas {
		ctl.profiling.Wait()
		ctl.kill()
	}
	r.destinations.close()
}

func (r *replicaSet) usage() usage { return usageOf(r.servers, r.replicas...) }

// peak is that of the largest replica.
func (r *replicaSet) peak() (most float64) {
	for _, ctl := range r.replicas {
		most = max(most, ctl.peak())
	}
	return most
}

func notify(replicas []*controller) {
	for _, ctl := range replicas {
		ctl.webhook()
	}
}

func (r *replicaSet) commit(apps []int) {
	r.revision++
	r.repo.Commit("A change", scaleChange(apps, r.revision))
}

// land is timed from the webhooks, until the objects are live.
func (r *replicaSet) land(apps []int) time.Duration {
	r.commit(apps)
	took := r.seen.time(len(apps), func() { notify(r.replicas) })
	r.home().awaitRest(time.Second, r.replicas...)
	return took
}

// landAll times an act that writes every application. The cost runs until the last write of state.
func (r *replicaSet) landAll(act func()) (live time.Duration, whole cost) {
	whole = costOf(r.usage, func() time.Duration {
		began := time.Now()
		live = r.seen.time(r.n, act)
		r.home().awaitRest(5*time.Second, r.replicas...)
		return max(live, r.home().stateWritten.Load().Sub(began))
	})
	return live, whole
}

// awaitSharing returns once every replica sees all the others, and has nothing left to do.
func (r *replicaSet) awaitSharing() {
	r.await("the replicas to share the clusters", func() bool {
		r.home().awaitRest(2*time.Second, r.replicas...)
		for _, ctl := range r.replicas {
			metrics := get(ctl.listen, "/metrics")
			if int(sum(metrics, "reconciler_replicas")) != len(r.replicas) || sum(metrics, "reconciler_passes_total") == 0 || isBusy(metrics) {
				return false
			}
		}
		return true
	})
}
