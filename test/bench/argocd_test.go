//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/reconciler/reconciler/test/testenv/argocd"
	"github.com/reconciler/reconciler/test/testenv/netns"
	"github.com/reconciler/reconciler/test/testenv/tools"
)

// BenchmarkArgoCD lands the fleet's commits by the controller and by the real Argo CD, with its default settings.
func BenchmarkArgoCD(b *testing.B) {
	tools.Require(b, "argocd", "redis-server")
	if *formatName == "cue" {
		b.Skip("Argo CD does not render CUE")
	}
	inside, err := netns.Enter()
	if err == nil && !inside {
		// Argo CD listens on every address.
		err = netns.Rerun("-test.run=^$", "-test.bench=^BenchmarkArgoCD$", "-test.count=1")
	}
	if err != nil {
		b.Fatal(err)
	}
	if inside {
		compareWithArgoCD(b)
	}
}

func compareWithArgoCD(b *testing.B) {
	t := newTable(fmt.Sprintf("%d applications in %s, beside Argo CD", *size, *formatName))
	defer t.print()
	ours, _, ctl := newSession(b, *size).contest(t, *runs)
	ours.one = ctl.one()
	ours.peak = max(ours.peak, ctl.peak())
	ctl.close()

	const rival = "Argo CD"
	a := newSession(b, *size).newCluster().newArgoCD()
	t.note("Version", "%s", a.version())
	before := a.requests()
	t.ratio("First sync, cold cache", ours.first.took, rival, a.first(), 1)
	t.compare("Requests in the first sync", ours.requests*float64(a.n), rival, a.requests()-before, "", 1)
	t.ratio("Commit to the base", ours.base.took, rival, a.land(a.n, a.format.base(1)), 1)
	t.ratio("Commit to one overlay", ours.one, rival, a.one(), 1)
	t.compare("Peak memory", ours.peak, rival, a.peak(), "MiB", 1)
}

// argoCD is the real Argo CD on a cluster.
type argoCD struct {
	*cluster
	instance *argocd.Instance
	seen     *observer
}

// newArgoCD starts all but the application controller, and creates the Applications.
func (c *cluster) newArgoCD() *argoCD {
	kubeconfig := c.kubeconfig(0)
	a := &argoCD{cluster: c, instance: argocd.New(c.B, kubeconfig), seen: c.observe()}
	kubectl := func(args ...string) {
		c.run(0, nil, append([]string{"kubectl", "--kubeconfig", kubeconfig, "--cache-dir", c.TempDir(), "--namespace", argoNamespace}, args...)...)
	}
	c.createNamespace(argoNamespace)
	kubectl("create", "--kustomize", filepath.Join(argocd.Manifests(c.B), "base/config"))
	kubectl("patch", "secret", "argocd-secret", "--patch", fmt.Sprintf(`{"stringData": {"webhook.github.secret": %q}}`, webhookSecret))
	a.instance.StartServers(c.B)
	c.await("Argo CD's API", func() bool {
		return bytes.Contains(get(argocd.Address, "/api/v1/projects/default"), []byte("sourceRepos"))
	})
	files, err := filepath.Glob(filepath.Join(c.repo.Dir, "apps/*.yaml"))
	c.check(err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		c.check(err)
		_, err = a.applications().Create(c.Context(), c.decode(text)[0], metav1.CreateOptions{})
		c.check(err)
	}
	return a
}

// applications acts as the administrator, whose requests are not counted.
func (a *argoCD) applications() dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}
	return dynamic.NewForConfigOrDie(a.config).Resource(resource).Namespace(argoNamespace)
}

func (a *argoCD) version() []byte {
	output, err := a.instance.Command("version", "--client", "--short").Output()
	a.check(err)
	return bytes.TrimSpace(output)
}

// first is timed from the start of the application controller, with empty caches.
func (a *argoCD) first() time.Duration {
	took := a.seen.time(5*a.n, func() { a.instance.StartController(a.B) })
	a.settle()
	return took
}

// land is timed from the webhook.
func (a *argoCD) land(writes int, files map[string]string) time.Duration {
	before := a.repo.Git("rev-parse", "HEAD")
	after := a.repo.Commit("A change", files)
	changed, err := json.Marshal(slices.Sorted(maps.Keys(files)))
	a.check(err)
	event := fmt.Sprintf(`{"ref": "refs/heads/main", "before": %q, "after": %q, "commits": [{"modified": %s}],
 "repository": {"html_url": %q, "default_branch": "main"}}`, before, after, changed, a.url)
	took := a.seen.time(writes, func() { a.sendWebhook("http://"+argocd.Address, event) })
	a.settle()
	return took
}

// one spreads its commits over the fleet: a webhook refreshes every application, so the time depends on the place in the queue.
func (a *argoCD) one() time.Duration {
	const rounds = 3
	return median(rounds, func(round int) time.Duration {
		return a.land(1, a.format.overlay(appName((2*round-1)*a.n/(2*rounds)), round))
	})
}

// settle returns once every Application is synced to the last commit. Argo CD polls too often to wait for an idle process.
func (a *argoCD) settle() {
	commit := a.repo.Git("rev-parse", "HEAD")
	lags := func(app unstructured.Unstructured) bool {
		sync, _, _ := unstructured.NestedMap(app.Object, "status", "sync") // it is absent at first
		return sync["revision"] != commit || sync["status"] != "Synced" || app.Object["operation"] != nil
	}
	a.await("Argo CD to rest", func() bool {
		time.Sleep(2 * time.Second)
		list, err := a.applications().List(a.Context(), metav1.ListOptions{})
		a.check(err)
		return !slices.ContainsFunc(list.Items, lags)
	})
}

// peak adds up the components and Redis, with the program's own file once. It leaves out the git, kustomize and helm that they run.
func (a *argoCD) peak() float64 {
	var total, file float64
	for name, pid := range a.instance.PIDs {
		own := process(pid).peakBesideFile()
		if own == 0 {
			a.Fatalf("%s has ended", name)
		}
		total += own
		file = max(file, process(pid).memory("RssFile"))
	}
	return total + file
}
