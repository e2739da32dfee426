package fleet_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/kinds"
	"github.com/reconciler/reconciler/internal/source"
)

// stagedFleet has a declared application, and two that a set generates from a file each.
func stagedFleet() map[string]string {
	return map[string]string{
		"apps/plain.yaml": declare("plain", "plain", ""),
		"apps/set.yaml": `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: stages}, spec: {
  generators: [{git: {repoURL: ., files: [{path: ../stages/*.json}]}}],
  template: {metadata: {name: '{{stage}}'}, spec: {project: default, source: {repoURL: ., path: ../web}, destination: {name: in-cluster, namespace: '{{stage}}'}}}}}`,
		"stages/staging.json":    `{"stage": "staging"}`,
		"stages/production.json": `{"stage": "production"}`,
		"plain/a.yaml":           valued("a", "0"),
		"web/a.yaml":             valued("a", "0"),
	}
}

func TestDeclaringFilesAreListedAgainAfterALostCache(t *testing.T) {
	w, cache := newWorld(t), t.TempDir()
	w.git.Commit("First", stagedFleet())
	repos, err := source.Open(t.Context(), source.Options{Location: w.url, Path: "apps", CacheDir: cache, Poll: time.Hour})
	must(t, err)
	options := fleet.Options{ArgoNamespace: "argocd", Changed: repos.Invalidate}
	options.Tools.Workers = w.pool
	loader, err := fleet.NewLoader(repos.Root(), kinds.NewScheme(), options)
	must(t, err)
	loadAt := func(commit string) *fleet.Fleet {
		for ; ; <-repos.Changes() {
			session := repos.Begin()
			f, err := loader.Load(t.Context(), session, w.live())
			session.End()
			must(t, err)
			if f.Commit.ID == commit && !f.Partial && !slices.ContainsFunc(f.Apps, (*fleet.App).Pending) {
				return f
			}
		}
	}
	before := loadAt(w.git.Commit("Second", map[string]string{"plain/a.yaml": valued("a", "1")}))

	must(t, os.RemoveAll(cache))
	third := w.git.Commit("Third", map[string]string{"plain/a.yaml": valued("a", "2")})
	repos.Refresh(w.url)
	after := loadAt(third)

	for _, name := range []string{"plain", "staging"} {
		if _, err := before.Files().DeclaredIn(before.App(name)); err == nil {
			t.Errorf("%s: the lost commit could still be listed", name)
		}
	}
	for name, file := range map[string]string{"plain": "apps/plain.yaml", "staging": "stages/staging.json"} {
		if declared, err := after.Files().DeclaredIn(after.App(name)); err != nil || declared.Files[file] == "" {
			t.Errorf("%s is declared in %v, with error %v; want %s", name, declared.Files, err, file)
		}
	}
}

func TestEachGeneratedApplicationHasItsOwnDeclaringFiles(t *testing.T) {
	w := newWorld(t)
	w.git.Commit("First", stagedFleet())
	l := w.follow(true)
	l.settle()
	second := w.git.Commit("Second", map[string]string{"plain/a.yaml": valued("a", "1")})
	f := l.settle()
	for _, name := range []string{"staging", "production"} {
		searched := f.Files().Declaring(f.App(name))[0]
		if len(searched.Read) != 1 || searched.Read["stages/"+name+".json"] == "" {
			t.Errorf("%s is generated from %v", name, searched.Read)
		}
		if searched.Snapshot.Commit.ID != second {
			t.Errorf("%s: its files are those of the commit %q", name, searched.Snapshot.Commit.Subject)
		}
	}
}
