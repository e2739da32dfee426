package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconciler/reconciler/internal/fleet"
)

// loadRendering loads the root, and checks how many renders that took.
func (r *repo) loadRendering(renders int64, after string) *fleet.Fleet {
	r.t.Helper()
	before := r.loader.Renders()
	f := r.load()
	if got := r.loader.Renders() - before; got != renders {
		r.t.Errorf("%d renders after %s, want %d", got, after, renders)
	}
	return f
}

func TestCostFollowsTheChange(t *testing.T) {
	files := map[string]string{}
	for i := range 50 {
		name := fmt.Sprint("app-", i)
		files["apps.yaml"] += application(name)
		files[name+"/a.yaml"] = configMap("a")
	}
	r := newRepo(t, files)
	first := r.loadRendering(51, "the start")
	r.loadRendering(0, "no change")

	r.write("app-7/a.yaml", configMap("renamed"))
	f := r.loadRendering(1, "an edit")
	if app := f.App("app-7"); app.Objects.At(0).GetName() != "renamed" || app.Digest == first.App("app-7").Digest {
		t.Errorf("the edit does not show: %v", app.Objects)
	}
	if f.App("app-8").Digest != first.App("app-8").Digest {
		t.Error("the edit changed the digest of another application")
	}

	r.write("app-7/b.yaml", configMap("b"))
	if got := r.loadRendering(1, "a new file").App("app-7").Objects.All(); len(got) != 2 {
		t.Errorf("the new file does not show: %v", got)
	}
	must(t, os.Remove(filepath.Join(r.dir, "app-7/b.yaml")))
	if got := r.loadRendering(1, "a removal").App("app-7").Objects.All(); len(got) != 1 {
		t.Errorf("the removal does not show: %v", got)
	}

	r.write("app-7/unread/c.yaml", configMap("c"))
	r.loadRendering(1, "a new subfolder")
	r.write("app-7/unread/c.yaml", configMap("d"))
	r.loadRendering(0, "an edit to a file that nothing reads")
}

func TestSharedFilesRenderTheirUsers(t *testing.T) {
	const overlay = "resources: [../base]\n"
	r := newRepo(t, map[string]string{
		"apps.yaml":               application("one") + application("two") + application("cue"),
		"one/kustomization.yaml":  overlay,
		"two/kustomization.yaml":  overlay,
		"base/kustomization.yaml": "resources: [a.yaml]\n",
		"base/a.yaml":             configMap("a"),
		"cue.mod/module.cue":      "module: \"shop.example/config\"\nlanguage: version: \"v0.12.0\"\n",
		"lib/lib.cue":             "package lib\n\nname: \"old\"\n",
		"cue/a.cue":               "package a\n\nimport \"shop.example/config/lib\"\n\napiVersion: \"v1\"\nkind: \"ConfigMap\"\nmetadata: name: lib.name\n",
	})
	r.loadRendering(4, "the start")
	r.loadRendering(0, "no change")
	r.write("base/a.yaml", configMap("b"))
	r.loadRendering(2, "an edit to a base")
	r.write("lib/lib.cue", "package lib\n\nname: \"new\"\n")
	r.loadRendering(1, "an edit to an imported package")
	for _, want := range []string{"ConfigMap one/b", "ConfigMap two/b", "ConfigMap cue/new"} {
		if got := r.transcript(); !strings.Contains(got, want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}

func TestMissingFileThatArrivesMendsTheRender(t *testing.T) {
	r := newRepo(t, map[string]string{"apps.yaml": application("a"), "a/kustomization.yaml": "resources: [a.yaml]\n"})
	if !r.load().App("a").Failed() {
		t.Fatal("the missing file went unnoticed")
	}
	r.loadRendering(0, "no change to a failed application")
	r.write("a/a.yaml", configMap("a"))
	if app := r.loadRendering(1, "the file's arrival").App("a"); app.Failed() {
		t.Error(app.Findings)
	}
}

func TestNewDestinationReusesTheRender(t *testing.T) {
	r := newRepo(t, map[string]string{"apps.yaml": application("a"), "a/a.yaml": configMap("a")})
	before := r.load().App("a")
	r.write("apps.yaml", strings.Replace(application("a"), "namespace: a", "namespace: b", 1))
	after := r.loadRendering(1, "an edit to the root").App("a")
	if before.Objects.At(0).GetNamespace() != "a" || after.Objects.At(0).GetNamespace() != "b" || before.Digest == after.Digest {
		t.Errorf("before: %v; after: %v", before.Objects.At(0).Key(), after.Objects.At(0).Key())
	}
}
