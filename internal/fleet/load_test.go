package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/destination"
	"github.com/reconciler/reconciler/internal/model/kinds"
)

func TestQuickstartLoadsCleanly(t *testing.T) {
	f := openRepo(t, "../../examples/quickstart", fleet.Options{FindUnused: true}).load()
	if want := []string{"database", "orders", "storefront"}; !slices.Equal(f.Names(), want) || f.Partial || len(f.Findings) > 0 {
		t.Fatalf("applications %v, want %v; partial %v; findings %v %v", f.Names(), want, f.Partial, f.Findings, f.Root.Findings)
	}
	monday := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	for _, app := range f.Apps {
		if len(app.Findings) > 0 || app.Objects.Len() != 3 {
			t.Errorf("%s has %d objects, and the findings %v", app.Name, app.Objects.Len(), app.Findings)
		}
		held := 0
		for hour := range 7 * 24 {
			decision := app.Window(monday.Add(time.Duration(hour) * time.Hour))
			if !decision.Manual {
				t.Errorf("%s cannot be applied in hour %d of the week: %s", app.Name, hour, decision.Reason)
			}
			if !decision.Automated {
				held++
			}
		}
		if held != 64 {
			t.Errorf("%s is held for %d hours a week, want 64", app.Name, held)
		}
	}
}

func contents(t *testing.T, f *fleet.Fleet) []map[string]any {
	t.Helper()
	var all []map[string]any
	for _, app := range f.Apps {
		if len(app.Findings) > 0 {
			t.Errorf("%s: %v", app.Name, app.Findings)
		}
		for _, o := range app.Objects.All() {
			all = append(all, o.Object)
		}
	}
	return all
}

func TestKustomizeFetchesNothingThatTheProjectForbids(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	for _, kustomization := range []string{
		"resources: [%q]",
		"patches: [{path: %q}]",
		"resources: [%q]\nopenapi: {version: v1.21.2}",
		"helmCharts: [{name: a, valuesFile: %q}]",
		"configMapGenerator: [{name: a, files: [%q]}]",
		"commonAnnotations: &anchor {path: %q}\npatches: [*anchor]",
		"commonAnnotations: &anchor {path: %q}\npatches: [{<<: *anchor}]",
	} {
		files := map[string]string{
			"apps.yaml": application("a"), "a/kustomization.yaml": fmt.Sprintf(kustomization, server.URL+"/a.yaml"),
			"a/charts/a/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
			"project.yaml":          "{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default}, spec: {sourceRepos: [.], destinations: [{name: '*', namespace: a}]}}",
		}
		got := newRepo(t, files).transcript()
		if !strings.Contains(got, "sourceRepos do not permit it") || requests.Load() > 0 {
			t.Errorf("%s made %d requests, and gave\n%s", kustomization, requests.Load(), got)
		}
	}
}

func TestRootSettings(t *testing.T) {
	r := newRepo(t, map[string]string{"a.yaml": configMap("a")})
	f := r.load()
	automation, enabled := f.Root.Spec.SyncPolicy.Automation()
	if f.Name != "root" || f.App("root") != f.Root || !enabled || !automation.SelfHeal || automation.Prune || !f.Root.Project.Implicit {
		t.Errorf("without a Root: name %q, automation %+v", f.Name, automation)
	}
	r.write("root.yaml", "apiVersion: reconciler.dev/v1alpha1\nkind: Root\nmetadata: {name: shop}\nspec: {prune: true}\n")
	f = r.load()
	automation, _ = f.Root.Spec.SyncPolicy.Automation()
	if f.Identity != "shop" || f.App("shop") != f.Root || !automation.Prune {
		t.Errorf("with a Root: identity %q, automation %+v", f.Identity, automation)
	}
}

type describeFunc func(schema.GroupVersionKind) (kinds.Kind, error)

func (f describeFunc) Describe(_ context.Context, gvk schema.GroupVersionKind) (kinds.Kind, error) {
	return f(gvk)
}

func describing(describe describeFunc) *fleet.Live {
	return &fleet.Live{Open: func(destination.Cluster) fleet.Cluster { return describer{describeFunc: describe} }}
}

// describer is a cluster that only answers questions about kinds.
type describer struct {
	describeFunc
	unasked
}

type unasked struct{ fleet.Cluster }

func TestClusterDescribesOtherKinds(t *testing.T) {
	r := newRepo(t, map[string]string{
		"apps.yaml":       application("custom") + application("built-in"),
		"custom/a.yaml":   "apiVersion: shop.example/v1\nkind: Queue\nmetadata: {name: a}\n",
		"built-in/a.yaml": configMap("a"),
	})
	for _, step := range []struct {
		live *fleet.Live
		want string
	}{
		{nil, "Queue custom/a ("},
		{describing(func(schema.GroupVersionKind) (kinds.Kind, error) { return kinds.Kind{Served: true}, nil }), "Queue a ("},
		{describing(func(schema.GroupVersionKind) (kinds.Kind, error) { return kinds.Kind{}, errors.New("no answer") }), "error: custom/a.yaml:1: Queue a: no answer"},
	} {
		r.live = step.live
		if got := r.transcript(); !strings.Contains(got, step.want) || !strings.Contains(got, "ConfigMap built-in/a") {
			t.Errorf("want %q and the ConfigMap in\n%s", step.want, got)
		}
	}
}

func TestMayWantNamesInFilesThatWereNotUnderstood(t *testing.T) {
	f := newRepo(t, map[string]string{
		"apps.yaml": application("plain") + application("kustomize") + application("cue") + application("sound") +
			strings.Replace(application("unrendered"), "repoURL: .", "repoURL: https://git.example/gone", 1),
		"plain/a.yaml":                 configMap("orders") + "  generateName: migrate-\ndata: [\n",
		"plain/b.yaml":                 configMap("readable"),
		"kustomize/kustomization.yaml": "resources: [gone.yaml, a.yaml]\n",
		"kustomize/a.yaml":             configMap("orders"),
		"cue/a.cue":                    "a: {metadata: name: \"orders\"\n",
		"sound/a.yaml":                 configMap("orders"),
	}).load()
	for _, c := range []struct {
		app, name string
		want      bool
	}{
		{"plain", "orders", true},
		{"plain", "migrate-", true},
		{"plain", "order", false},
		{"plain", "or.ers", false},
		{"plain", "readable", false},
		{"kustomize", "orders", true},
		{"cue", "orders", true},
		{"sound", "orders", false},
		{"unrendered", "orders", false},
	} {
		if got := f.App(c.app).MayDeclare(c.name); got != c.want {
			t.Errorf("%s may want %s: %v, want %v", c.app, c.name, got, c.want)
		}
	}
}
