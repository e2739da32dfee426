package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

const tenant = `apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: %[1]s}
spec: {sourceRepos: [%[2]q], sourceNamespaces: [%[1]s], destinations: [{name: in-cluster, namespace: %[1]s}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %[1]s}
spec:
  project: %[1]s
  source: {repoURL: %[2]q, path: app}
  destination: {name: in-cluster, namespace: %[1]s}
  syncPolicy: {automated: {prune: true, selfHeal: true}}
`

const runawaySet = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: runaway, namespace: greedy}
spec:
  goTemplate: true
  generators: [{list: {elements: [{values: {a: b}}]}}]
  template:
    metadata: {name: 'a%s'}
    spec: {project: greedy, source: {repoURL: ., path: a}, destination: {name: in-cluster, namespace: greedy}}
`

type runaway struct {
	name  string
	files map[string]string
}

func runaways() []runaway {
	const endless = "{{ range until 1000000 }}{{ range until 1000000 }}{{ end }}{{ end }}"
	set := func(template string) map[string]string {
		return map[string]string{"app/set.yaml": fmt.Sprintf(runawaySet, template)}
	}
	levels := map[string]string{"app/kustomization.yaml": "resources: [../l0]", "l14/kustomization.yaml": "configMapGenerator: [{name: a}]"}
	for i := range 14 {
		levels[fmt.Sprintf("l%d/kustomization.yaml", i)] = "resources: [a, b]"
		for _, side := range []string{"a", "b"} {
			levels[fmt.Sprintf("l%d/%s/kustomization.yaml", i, side)] = fmt.Sprintf("{namePrefix: %s, resources: [../../l%d]}", side, i+1)
		}
	}
	var many strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&many, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}}\n", i)
	}
	return []runaway{
		{"A template that overflows the stack", set(`{{ $_ := set .values "row" . }}{{ .values }}`)},
		{"A template that fills the memory", set("{{ range until 1000000000 }}{{ end }}")},
		{"An endless template", set(endless)},
		{"14 levels of kustomizations", levels},
		{"5,000 ConfigMaps under a namePrefix", map[string]string{"app/kustomization.yaml": "{namePrefix: p-, resources: [all.yaml]}", "app/all.yaml": many.String()}},
		{"An endless chart", map[string]string{"app/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "app/templates/a.yaml": endless}},
		{"Endless CUE", map[string]string{"app/a.cue": "import \"list\"\n_n: list.Range(0, 2000, 1)\nall: [for a in _n for b in _n for c in _n if a+b+c < 0 {a}]"}},
	}
}

// BenchmarkTenants times one tenant's commit of one line, beside the fleet, while another tenant runs each runaway.
func BenchmarkTenants(b *testing.B) {
	s := newSession(b, *size)
	t := newTable(fmt.Sprintf("Two tenants beside %d applications", s.n))
	defer t.print()
	ctl := s.newCluster().newController(0)
	defer ctl.close()
	ctl.mayFail = []string{"greedy"}
	ctl.createNamespace("greedy")

	edits := 0
	edit := func() map[string]string {
		edits++
		return map[string]string{"app/a.yaml": fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: tenant}, data: {edit: '%d'}}", edits)}
	}
	harmless := map[string]string{"app/own.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: own}}"}
	greedy, honest := gitserver.New(b), gitserver.New(b)
	greedyURL, honestURL := greedy.ServeHTTP("").URL, honest.ServeHTTP("").URL
	greedy.Commit("First", harmless)
	honest.Commit("First", edit())
	s.repo.Commit("Tenants", map[string]string{"apps/greedy.yaml": fmt.Sprintf(tenant, "greedy", greedyURL), "apps/honest.yaml": fmt.Sprintf(tenant, namespace, honestURL)})
	ctl.seen.time(5*s.n+1, ctl.start)
	ctl.settle()

	land := func(first func()) time.Duration {
		honest.Commit("A change", edit())
		return ctl.seen.time(1, func() {
			first()
			ctl.webhookFor(honestURL)
		})
	}
	t.note("No runaway", "%.3g s", median(3, func(int) time.Duration { return land(func() {}) }).Seconds())
	for _, r := range runaways() {
		greedy.Commit("A runaway", r.files)
		// The first commit comes just after the runaway, which is the worst moment. The others come while it runs.
		slowest := land(func() {
			ctl.webhookFor(greedyURL)
			time.Sleep(50 * time.Millisecond)
		})
		for range 4 {
			time.Sleep(time.Second)
			slowest = max(slowest, land(func() {}))
		}
		t.limit(r.name, slowest.Seconds(), "s", 2)
		greedy.Git("rm", "-rq", ".")
		greedy.Commit("Revert", harmless)
		ctl.webhookFor(greedyURL)
		ctl.settle()
	}
}
