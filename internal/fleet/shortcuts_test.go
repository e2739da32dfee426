package fleet_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/object"
)

func TestKustomizedObjectsKnowTheirFilesUnderConfusingNames(t *testing.T) {
	f := newRepo(t, map[string]string{
		"kustomization.yaml": "namePrefix: database-\nresources: [web.yaml, database.yaml]\n",
		"web.yaml":           configMap("web"), "database.yaml": configMap("database"),
	}).load()
	got := map[string]string{}
	for _, o := range f.Root.Objects.All() {
		got[o.GetName()] = filepath.Base(o.Position().File)
	}
	if want := map[string]string{"database-web": "web.yaml", "database-database": "database.yaml"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestKustomizeLabelsReachTheFieldsThatABaseConfigures(t *testing.T) {
	f := newRepo(t, map[string]string{
		"kustomization.yaml":      "resources: [base]\nlabels: [{pairs: {team: shop}, includeSelectors: true}]\n",
		"base/kustomization.yaml": "resources: [a.yaml]\nconfigurations: [fields.yaml]\n",
		"base/fields.yaml":        "labels: [{kind: ConfigMap, path: data, create: true}]\n",
		"base/a.yaml":             configMap("a"),
	}).load()
	if got, _ := object.At("data", "team").Get(f.Root.Objects.At(0).Object); got != "shop" {
		t.Errorf("got %v", f.Root.Objects.At(0).Object)
	}
}

func TestTheNextProcessRendersOnlyWhatHasChanged(t *testing.T) {
	files := map[string]string{"base/kustomization.yaml": "resources: [a.yaml]\n", "base/a.yaml": configMap("a")}
	for i := range 5 {
		name := fmt.Sprint("app", i)
		files[name+".yaml"], files[name+"/kustomization.yaml"] = application(name), "resources: [../base]\nnamePrefix: "+name+"-\n"
	}
	fresh := newRepo(t, files)
	var options fleet.Options
	options.Tools.CacheDir = t.TempDir()
	for _, step := range []struct {
		file, content string
		renders       int64
	}{
		{"notes.txt", "the cache is empty", 6},
		{"notes.txt", "nothing has changed", 0},
		{"app3/kustomization.yaml", "resources: [../base]\n", 1},
		{"base/a.yaml", configMap("b"), 5},
		{"base/a.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: b}}", 5},
		{"notes.txt", "a Secret is never kept", 5},
	} {
		fresh.write(step.file, step.content)
		next := openRepo(t, fresh.dir, options)
		next.loader.UseDisk()
		got, want := next.load(), fresh.load()
		next.loader.Save()
		if next.loader.Renders() != step.renders {
			t.Errorf("%q: %d renders, want %d", step.content, next.loader.Renders(), step.renders)
		}
		if got.Fingerprint() != want.Fingerprint() || !reflect.DeepEqual(contents(t, got), contents(t, want)) {
			t.Errorf("%q: got %v, want %v", step.content, contents(t, got), contents(t, want))
		}
	}
}
