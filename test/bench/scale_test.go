package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// BenchmarkScale has the shape of Argo CD's published test: many clusters, one small ConfigMap an application, and three replicas.
func BenchmarkScale(b *testing.B) {
	const smallest = 20 // ten clusters
	if *size < smallest || *size%2 != 0 {
		b.Fatalf("-applications must be even, and at least %d", smallest)
	}
	n := 50 * *size
	s := newSessionOf(b, n, func(url string) map[string]string { return scaleFiles(n, url) })
	t := newTable(fmt.Sprintf("%d applications on %d clusters, with three replicas", n, n/appsPerCluster))
	defer t.print()

	d := s.newDestinations()
	floor := d.floor()
	d.close()
	t.note("Floor", "first sync %s, fleet-wide %s", seconds(floor.first.took), seconds(floor.base.took))

	r := s.newDestinations().newReplicaSet(3)
	defer r.close()
	r.measureFirstSync(t, floor.first)
	t.limitBeside("One commit", r.one(r.clusters()).Seconds(), "floor", floor.one.Seconds(), "s", 0.5)
	r.measureFleetWide(t, floor.base)
	t.limit("Peak memory of a replica", r.peak(), "MiB", 1024)
	r.measureTakeover(t)
	r.measureOutage(t)
}

func (d *destinations) clusters() (all []int) {
	for i := range d.proxies {
		all = append(all, i)
	}
	return all
}

func (r *replicaSet) measureFirstSync(t table, floor cost) {
	live, whole := r.landAll(func() {
		for _, ctl := range r.replicas {
			ctl.start()
		}
		r.replicas[0].profile("first", r.perApplication(8*time.Millisecond))
	})
	t.besideFloor("First sync, until the objects are live", live, floor.took)
	t.besideFloor("First sync, until the state is written", whole.took, floor.took)
	t.cpu("the first sync", whole.cpu, floor.cpu)
	t.note("Peak memory of a replica, so far", "%s", amount(r.peak(), "MiB"))
	if i := slices.IndexFunc(r.proxies, func(p *proxy) bool { return !p.used.Load() }); i >= 0 {
		r.Fatalf("%s was written without its own connection", destinationName(i))
	}
	r.awaitSharing()
	r.replicas[0].profile("one", 10*time.Second)
}

// one is the median of commits to one application, on clusters that are spread over those given.
func (r *replicaSet) one(clusters []int) time.Duration {
	const rounds = 9
	return median(rounds, func(round int) time.Duration {
		return r.land(firstApps(1, clusters[(round-1)*len(clusters)/rounds]))
	})
}

func (r *replicaSet) measureFleetWide(t table, floor cost) {
	r.commit(firstApps(appsPerCluster, r.clusters()...))
	r.replicas[0].profile("all", r.perApplication(8*time.Millisecond))
	live, whole := r.landAll(func() { notify(r.replicas) })
	t.besideFloor("Fleet-wide commit, until the objects are live", live, floor.took)
	t.ratio("Fleet-wide commit, until the state is written", whole.took, "floor", floor.took, 2)
	t.cpu("that commit", whole.cpu, floor.cpu)
}

// measureTakeover kills a replica, and times a commit to one application of every cluster. It then starts the replica again.
func (r *replicaSet) measureTakeover(t table) {
	apps := firstApps(1, r.clusters()...)
	usual := r.land(apps)
	last := len(r.replicas) - 1
	resumed := r.seen.time(len(apps), func() {
		// The commit comes second, so that no poll can show it to the replica that dies.
		r.replicas[last].kill()
		r.commit(apps)
		notify(r.replicas[:last])
	})
	t.limitBeside("A killed replica's share resumes", resumed.Seconds(), "with none killed", usual.Seconds(), "s", 20)
	r.home().awaitRest(2*time.Second, r.replicas[:last]...)
	r.replicas[last].start()
	r.awaitSharing()
	t.limit("Peak memory of a replica, after the takeover", r.peak(), "MiB", 1024)
}

// measureOutage makes a tenth of the clusters unreachable, and compares commits to the rest with the same commits before.
func (r *replicaSet) measureOutage(t table) {
	// A cluster is checked every 3 s, and counts as down after 10 s without an answer.
	const noticed = 15 * time.Second
	down := max(len(r.proxies)/10, 2)
	reachable := r.clusters()[down:]
	apps := firstApps(appsPerCluster/10, reachable...)
	many := func() time.Duration {
		return median(3, func(int) time.Duration { return r.land(apps) })
	}
	oneBefore := r.one(reachable)
	manyBefore := many()

	for i, p := range r.proxies[:down] {
		for _, ctl := range r.replicas {
			ctl.mayFail = append(ctl.mayFail, destinationName(i))
		}
		if i < down/2 {
			p.refuse()
		} else {
			p.hanging.Store(true)
		}
	}
	time.Sleep(noticed)
	r.home().awaitRest(time.Second, r.replicas...)
	t.note("Unreachable clusters", "%d refuse, %d hang", down/2, down-down/2)
	t.ratio("  one commit", r.one(reachable), "before", oneBefore, 1.3)
	t.ratio(fmt.Sprintf("  a commit to %d applications", len(apps)), many(), "before", manyBefore, 1.3)
}
