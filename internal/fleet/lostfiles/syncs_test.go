package lostfiles_test

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

// syncs follows a folder from one sync to the next, with no approval.
type syncs struct {
	t *testing.T
	// repo gets a commit for each sync. Without it there is no history.
	repo          *gitserver.Repo
	takesSettings bool
	before        footprint.Footprint
}

// next syncs the folder app. Each file holds one named object, unless its content is in braces.
// Only files that end in .yaml are read, and none in a subfolder. A file name is relative to app, so ../other/ is the folder of another application.
func (s *syncs) next(files map[string]string, deleted ...string) []footprint.Loss {
	s.t.Helper()
	snapshot := s.write(files)
	folders := []lostfiles.Source{s.read(snapshot, "app", files), s.read(snapshot, "other", files)}
	search := lostfiles.Search{Before: s.before, Survey: func() *lostfiles.Survey { return lostfiles.NewSurvey(folders) }}
	for _, name := range deleted {
		search.ToDelete = append(search.ToDelete, object.Key{Kind: "ConfigMap", Name: name})
	}
	render := lostfiles.Render{Sources: folders[:1]}
	found, err := render.Losses(search)
	if err != nil {
		s.t.Fatal(err)
	}
	now, err := render.Footprint()
	if err != nil {
		s.t.Fatal(err)
	}
	s.before = now.WithLosses(s.before, found.Losses, found.Suspects)
	return found.Losses
}

func (s *syncs) read(snapshot *source.Snapshot, dir string, files map[string]string) lostfiles.Source {
	s.t.Helper()
	folder := lostfiles.Source{Snapshot: snapshot, Dir: dir, Read: map[string]string{}, TakesSettings: s.takesSettings}
	for name := range files {
		name = path.Join("app", name)
		id, err := snapshot.BlobID(name)
		if err != nil {
			s.t.Fatal(err)
		}
		if path.Dir(name) == dir && strings.HasSuffix(name, ".yaml") {
			folder.Read[name] = id
		}
	}
	return folder
}

func (s *syncs) write(files map[string]string) *source.Snapshot {
	s.t.Helper()
	dir := s.t.TempDir()
	for name, content := range files {
		if !strings.HasPrefix(content, "{ ") {
			content = "apiVersion: v1\nkind: ConfigMap\nname: " + content
		}
		file := filepath.Join(dir, "app", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
			s.t.Fatal(err)
		}
	}
	if s.repo == nil {
		return source.Folder(dir)
	}
	s.repo.Git("--work-tree", dir, "add", "--all")
	s.repo.Git("commit", "--allow-empty", "--message", "Next")
	repos, err := source.Open(s.t.Context(), source.Options{Location: s.repo.Dir, Ref: "main"})
	if err != nil {
		s.t.Fatal(err)
	}
	snapshot, err := repos.Begin().Root(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return snapshot
}
