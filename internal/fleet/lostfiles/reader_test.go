package lostfiles_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

func TestADamagedRepositoryHidesNoMisnamedFile(t *testing.T) {
	for _, lost := range []string{"", "other", "other/sub", "other/sub/a.yaml.txt"} {
		repo := gitserver.New(t)
		repo.Commit("First", map[string]string{"app/b.yaml": "b", "other/sub/a.yaml.txt": "kind: ConfigMap\nname: a"})
		if lost != "" {
			id := repo.Git("rev-parse", "HEAD:"+lost)
			if err := os.Remove(filepath.Join(repo.Dir, ".git", "objects", id[:2], id[2:])); err != nil {
				t.Fatal(err)
			}
		}
		repos, err := source.Open(t.Context(), source.Options{Location: repo.Dir, Ref: "main"})
		if err != nil {
			t.Fatal(err)
		}
		snapshot, err := repos.Begin().Root(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		sources := []lostfiles.Source{
			{Snapshot: snapshot, Dir: "app", Read: map[string]string{"app/b.yaml": "b"}},
			{Snapshot: snapshot, Dir: "other"},
		}
		survey := lostfiles.NewSurvey(sources)
		search := lostfiles.Search{
			Before:   footprint.Footprint{Files: map[string]string{"app/a.yaml": "12345678"}},
			ToDelete: []object.Key{{Kind: "ConfigMap", Name: "a"}},
			Survey:   func() *lostfiles.Survey { return survey },
		}
		// The second search must not rely on what the first has listed in part.
		for range 2 {
			found, err := lostfiles.Render{Sources: sources[:1]}.Losses(search)
			if lost == "" && (err != nil || len(found.Losses) != 1) {
				t.Errorf("the losses are %v, with error %v; want the misnamed file", found.Losses, err)
			}
			if lost != "" && !errors.Is(err, source.ErrUnreadable) {
				t.Errorf("without the object of %s, the losses are %v, with error %v", lost, found.Losses, err)
			}
		}
	}
}
