package bench

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconciler/reconciler/test/testenv/tools"
)

// figure is one measurement of the mixed fleet. A bulk operation may grow with the fleet, and others should not.
type figure struct {
	what, unit string
	value      float64
	bulk       bool
}

// BenchmarkMixed measures what the plain workload hides, at a quarter of the size and then in full.
func BenchmarkMixed(b *testing.B) {
	const smallest = 40 // a quarter of fewer would lack some role
	if *size < smallest {
		b.Fatalf("-applications must be at least %d", smallest)
	}
	tools.Require(b, "tofu")
	quarter := *size / 4
	small := map[string]float64{}

	t := newTable(fmt.Sprintf("A mixed fleet of %d applications", quarter))
	measureMixed(b, quarter, t, func(f figure) {
		small[f.what] = f.value
		t.note(f.what, "%s", amount(f.value, f.unit))
	})

	t = newTable(fmt.Sprintf("A mixed fleet of %d applications", *size))
	defer t.print()
	measureMixed(b, *size, t, func(f figure) {
		most := 2.0
		if f.bulk {
			most = 1.3 * float64(*size) / float64(quarter)
		}
		t.compare(f.what, f.value, fmt.Sprint("at ", quarter, ":"), small[f.what], f.unit, most)
	})
}

func measureMixed(b *testing.B, n int, t table, report func(figure)) {
	ctl := newMixedController(b, n)
	defer ctl.close()
	reportCost := func(what string, c cost, bulk bool) {
		report(figure{what, "s", c.took.Seconds(), bulk})
		report(figure{what + ": our CPU", "s", c.cpu.ours().Seconds(), bulk})
	}
	reportReaction := func(what string, r reaction) {
		report(figure{what: what + ": our CPU", unit: "s", value: r.cpu.Seconds()})
		report(figure{what: what + ": reconciliations", value: r.passes})
	}

	reportCost("First sync", costOf(ctl.usage, func() time.Duration { return ctl.firstOf(mixedObjects(0, n)) }), true)
	ctl.checkRoles(t)
	reportCost("Commit to a plain application", ctl.edits(func(round int) map[string]string {
		return kustomizeOverlay(appName(plainApp), round)
	}), false)
	reportCost("Commit to one declaration", ctl.edits(func(round int) map[string]string {
		return mixedDeclaration(plainApp, ctl.url, fmt.Sprintf(`, kustomize: {images: ["registry.example/web:2.%d"]}`, round))
	}), true) // it takes a full load
	reportReaction("An idle poll", ctl.reactTo(func() { time.Sleep(*interval) }))
	reportReaction("An unrelated Secret", ctl.secretChanges())
	ctl.profile("removal", ctl.perApplication(10*time.Millisecond))
	reportCost("Removing half", costOf(ctl.usage, func() time.Duration { return ctl.land(mixedObjects(n/2, n), mixedRemoval(n/2, n)) }), true)
}

func newMixedController(b *testing.B, n int) *controller {
	c := newSessionOf(b, n, func(url string) map[string]string { return mixedFiles(n, url) }).newCluster()
	c.createNamespace(argoNamespace)
	_, err := c.client.CoreV1().Secrets(argoNamespace).Create(c.Context(), unrelatedSecret(0), metav1.CreateOptions{})
	c.check(err)
	mirror, err := tools.Mirror(c.TempDir())
	c.check(err)
	seen := observeEtcd("app", []string{"configmaps", "secrets", "services/specs", "serviceaccounts", "deployments", "networkpolicies"}, c)
	ctl := c.newControllerSeenBy(seen, 0)
	ctl.env = append(ctl.env, "TF_CLI_CONFIG_FILE="+mirror, "RECONCILER_INTERVAL="+interval.String())
	ctl.env = append(ctl.env, "RECONCILER_DRIFT_INTERVAL=10000h") // a check for drift would count as the cost of whatever it falls into
	return ctl
}

// checkRoles fails unless the controller holds and warns as the workload intends. The other roles show in their writes.
func (ctl *controller) checkRoles(t table) {
	ctl.settle()
	waiting := int(ctl.metric(`reconciler_applications_held{cause="dependency"}`))
	log, err := os.ReadFile(ctl.log)
	ctl.check(err)
	warned := map[string]bool{}
	for _, match := range regexp.MustCompile(`level=WARN.*ServerSideApply.* application=(app\d+)`).FindAllSubmatch(log, -1) {
		warned[string(match[1])] = true
	}
	t.note("Of the applications", "%d wait, %d have warnings, %d have SaaS objects, %d are generated",
		waiting, len(warned), countRole(roleSaaS, 0, ctl.n), countRole(roleGenerated, 0, ctl.n))
	if want := countRole(roleWaiting, 0, ctl.n); waiting != want {
		ctl.Errorf("%d applications wait, want %d", waiting, want)
	}
	if want := countRole(roleWarned, 0, ctl.n); len(warned) != want {
		ctl.Errorf("%d applications have warnings, want %d", len(warned), want)
	}
}

// edits returns the median of commits that each change one object.
func (ctl *controller) edits(files func(round int) map[string]string) cost {
	var costs []cost
	for round := 1; round <= 5; round++ {
		costs = append(costs, costOf(ctl.usage, func() time.Duration { return ctl.land(1, files(round)) }))
	}
	return medianCost(costs)
}

// reaction is what the controller spends on an event that calls for no write.
type reaction struct {
	cpu    time.Duration
	passes float64
}

// reactTo keeps the scrapes outside the CPU time that it measures.
func (ctl *controller) reactTo(event func()) reaction {
	passes := ctl.metric("reconciler_passes_total")
	ctl.rest()
	before := ctl.usage()
	event()
	ctl.rest()
	used := ctl.usage().since(before).ours()
	return reaction{used, ctl.metric("reconciler_passes_total") - passes}
}

// secretChanges takes the median, since a poll may fall into one of the changes.
func (ctl *controller) secretChanges() reaction {
	var reactions []reaction
	for round := 1; round <= 3; round++ {
		reactions = append(reactions, ctl.reactTo(func() {
			_, err := ctl.client.CoreV1().Secrets(argoNamespace).Update(ctl.Context(), unrelatedSecret(round), metav1.UpdateOptions{})
			ctl.check(err)
		}))
	}
	return reaction{
		cpu:    medianOf(reactions, func(r reaction) time.Duration { return r.cpu }),
		passes: medianOf(reactions, func(r reaction) float64 { return r.passes }),
	}
}

func unrelatedSecret(revision int) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "unrelated"}, StringData: map[string]string{"revision": strconv.Itoa(revision)}}
}
