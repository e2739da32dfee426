package fleet_test

import (
	"strings"
	"testing"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

func secret(value string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: " + value + "}\n"
}

func TestDigestFollowsWhatIsApplied(t *testing.T) {
	declared := func(old, edited string) string { return strings.Replace(application("a"), old, edited, 1) }
	objects := configMap("a") + "---\n" + configMap("b")
	for _, c := range []struct {
		name, file, content string
		changes             bool
	}{
		{"a comment", "a/a.yaml", "# Why.\n" + objects, false},
		{"another order", "a/a.yaml", configMap("b") + "---\n" + configMap("a"), false},
		{"the namespace spelt out", "a/a.yaml", objects + "  namespace: a\n", false},
		{"a file that is no manifest", "a/values.yaml", "replicas: 2\n", false},
		{"the cluster by its URL", "apps.yaml", declared("name: in-cluster", "server: https://kubernetes.default.svc"), false},
		{"a field", "a/a.yaml", objects + "data: {key: value}\n", true},
		{"an object less", "a/a.yaml", configMap("a"), true},
		{"another cluster", "apps.yaml", declared("in-cluster", "prod"), true},
		{"a sync option", "apps.yaml", application("a") + "  syncPolicy: {syncOptions: [PruneLast=true]}\n", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRepo(t, map[string]string{"apps.yaml": application("a"), "a/a.yaml": objects})
			before := digestOf(t, r.load(), "a")
			r.write(c.file, c.content)
			if changed := digestOf(t, r.load(), "a") != before; changed != c.changes {
				t.Errorf("changed is %v, want %v", changed, c.changes)
			}
		})
	}
}

func TestDigestFollowsSecretValues(t *testing.T) {
	r := newRepo(t, map[string]string{"apps.yaml": application("a"), "a/a.yaml": secret("old")})
	before := digestOf(t, r.load(), "a")
	r.write("a/README.md", "No render reads this.\n")
	if digestOf(t, r.load(), "a") != before {
		t.Error("a file that is not read changed the digest")
	}
	r.write("a/a.yaml", secret("new"))
	f := r.load()
	if digestOf(t, f, "a") == before {
		t.Error("a new value left the digest as it was")
	}
	if got := f.App("a").Objects.At(0).Object["stringData"].(map[string]any)["password"]; got != "new" {
		t.Errorf("the value to apply is %q", got)
	}
}

func TestDigestIsTheSameForACommitAndItsCheckout(t *testing.T) {
	git := gitserver.New(t)
	git.Commit("Add applications", map[string]string{
		"apps.yaml":                    application("public") + application("plain") + application("kustomize") + application("cue"),
		"public/a.yaml":                configMap("a"),
		"plain/a.yaml":                 secret("value"),
		"kustomize/kustomization.yaml": "secretGenerator: [{name: db, envs: [db.env]}]\n",
		"kustomize/db.env":             "password=value\n",
		"cue/a.cue":                    "apiVersion: \"v1\"\nkind: \"Secret\"\nmetadata: name: \"db\"\nstringData: password: \"value\"\n",
	})
	checkout := openRepo(t, git.Dir, fleet.Options{}).load()
	commit := openSource(t, source.Options{Location: git.ServeHTTP("").URL, CacheDir: t.TempDir()}, fleet.Options{}).load()
	if commit.Commit.WorkTree || !checkout.Commit.WorkTree || len(commit.Apps) != 4 {
		t.Fatalf("read %v from %+v, and the checkout as %+v", commit.Names(), commit.Commit, checkout.Commit)
	}
	for _, name := range commit.Names() {
		if digestOf(t, commit, name) != digestOf(t, checkout, name) {
			t.Errorf("the digests of %s differ", name)
		}
	}
}

func digestOf(t *testing.T, f *fleet.Fleet, name string) string {
	t.Helper()
	app := f.App(name)
	if app.Failed() || app.Digest == "" {
		t.Fatalf("%s has the digest %q, and the findings %v", name, app.Digest, app.Findings)
	}
	return app.Digest
}

func TestAStoredRollbackOfAChartWithGeneratedValuesHolds(t *testing.T) {
	const stored = "21af9135c5db185755a42a77a66ee651d3d43e26edab0bb9a01adf60fbef828f" // as format 1 has it
	const template = `{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {mode: second, url: "{{ randAlphaNum 12 }}@old"}}`
	r := newRepo(t, map[string]string{
		"shop.yaml":             `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}, spec: {source: {repoURL: ., path: shop}, destination: {name: in-cluster, namespace: default}}}`,
		"shop/Chart.yaml":       "{apiVersion: v2, name: shop, version: 1.0.0}",
		"shop/templates/c.yaml": template,
	})
	before := digestOf(t, r.load(), "shop")
	if record := (&state.Record{Pin: &state.Pin{While: stored}}); record.Pinned(before) == nil {
		t.Errorf("the digest %s has ended it", before)
	}
	r.write("shop/templates/c.yaml", strings.Replace(template, "@old", "@new", 1))
	if record := (&state.Record{Pin: &state.Pin{While: before}}); record.Pinned(digestOf(t, r.load(), "shop")) != nil {
		t.Error("an edit beside a generated value has not ended a new one")
	}
}
