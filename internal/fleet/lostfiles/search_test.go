package lostfiles_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source"
)

// syncs follows a folder from one sync to the next, with no approval.
type syncs struct {
	t      *testing.T
	before footprint.Footprint
}

// next syncs the folder app. Each file holds one named object. Only files that end in .yaml are read, and none in a subfolder.
// A file name is relative to app, so ../other/ is the folder of another application.
func (s *syncs) next(files map[string]string, deleted ...string) []footprint.Loss {
	s.t.Helper()
	dir := s.t.TempDir()
	for name, content := range files {
		file := filepath.Join(dir, "app", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte("kind: ConfigMap\nname: "+content), 0o600)); err != nil {
			s.t.Fatal(err)
		}
	}
	snapshot := source.Folder(dir)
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
	folder := lostfiles.Source{Snapshot: snapshot, Dir: dir, Read: map[string]string{}}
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

func TestAMisnamedFileIsReportedUntilItIsMendedOrRemoved(t *testing.T) {
	for seed := range uint64(10) {
		random, folder := rand.New(rand.NewPCG(seed, 0)), syncs{t: t}
		// endings holds the ending of each object's file. An object that has no file is absent.
		endings := map[string]string{}
		for step := range 20 {
			for _, name := range []string{"a", "b", "c", "d"} {
				switch choice := []string{".yaml", ".yaml.txt", ".bak", "remove", "", "", ""}[random.IntN(7)]; {
				case endings[name] == "":
					endings[name] = ".yaml"
				case choice == "remove":
					delete(endings, name)
				case choice != "":
					endings[name] = choice
				}
			}
			files := map[string]string{}
			var misnamed []string
			var want []footprint.Loss
			for _, name := range slices.Sorted(maps.Keys(endings)) {
				files[name+endings[name]] = name
				if endings[name] != ".yaml" {
					misnamed = append(misnamed, name)
					want = append(want, footprint.Loss{From: "app/" + name + ".yaml", To: "app/" + name + endings[name]})
				}
			}
			// A removed file may follow, since a misnamed one could have taken in its object.
			got := folder.next(files, misnamed...)
			if len(got) < len(want) || !slices.Equal(got[:len(want)], want) || (len(want) == 0 && len(got) > 0) {
				t.Fatalf("seed %d, step %d, with %v: the losses are %v, want %v", seed, step, files, got, want)
			}
		}
	}
}

func TestEachCopyOfAVanishedFileKeepsTheHold(t *testing.T) {
	for _, left := range []string{"a.bak", "a.yaml.txt", "notes"} {
		folder := syncs{t: t}
		folder.next(map[string]string{"a.yaml": "a", "b.yaml": "b"})
		folder.next(map[string]string{"a.bak": "a", "a.yaml.txt": "a", "notes": "a # edited", "b.yaml": "b"}, "a")
		got := folder.next(map[string]string{left: "a # edited", "b.yaml": "b"}, "a")
		if want := fmt.Sprintf(`["app/a.yaml" seems renamed to %q, which is not read]`, "app/"+left); fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestWhereAFileHasGone(t *testing.T) {
	type files = map[string]string
	for _, c := range []struct {
		name string
		// Each state of the repository is synced in turn. All but the first lack a.yaml.
		states []files
		want   string
	}{
		{"onto an old copy", []files{{"a.yaml.bak": "older"}, {"a.yaml.bak": "a"}}, "app/a.yaml.bak"},
		{"onto an old copy, edited", []files{{"a.yaml.bak": "older"}, {"a.yaml.bak": "a # edited"}}, "app/a.yaml.bak"},
		{"onto any unread file", []files{{"off": "older"}, {"off": "a"}, {"off": "a # edited"}}, "app/off"},
		{"into a subfolder, edited", []files{{}, {"sub/a.yaml": "a # edited"}}, "app/sub/a.yaml"},
		{"into a subfolder, renamed and edited", []files{{}, {"sub/other.yaml": "a # edited"}}, "app/sub/other.yaml"},
		{"into a subfolder, then edited", []files{{}, {"sub/off": "a"}, {"sub/off": "edited"}, {"moved/off": "again"}}, "app/moved/off"},
		{"to another application", []files{{}, {"../other/a.yaml.txt": "a # edited"}}, "other/a.yaml.txt"},
		{"to another application, with a prefix", []files{{}, {"../other/sub/app-a.yaml": "a"}}, "other/sub/app-a.yaml"},
		{"to another application, as a template", []files{{}, {"../other/sub/a.yaml": "{{ .Release.Name }}"}}, "other/sub/a.yaml"},
		{"to another application, later", []files{{}, {"a.txt": "a"}, {"../other/a.txt": "edited"}}, "other/a.txt"},
		{"removed, beside an old copy", []files{{"a.yaml.example": "a"}, {"a.yaml.example": "a"}}, ""},
		{"removed, and the notes say so", []files{{"notes": "a"}, {"notes": "a is gone"}}, ""},
		{"removed, with a page of its name", []files{{"docs/a.md": "a # a guide"}, {"docs/a.md": "a # a guide"}}, ""},
		{"removed, with a namesake elsewhere", []files{{"../other/a.yaml.txt": "z"}, {"../other/a.yaml.txt": "z"}}, ""},
		{"to where it is read", []files{{}, {"../other/a.yaml": "a"}}, ""},
		{"to where nothing is read", []files{{}, {"a.txt": "a"}, {"../attic/a.txt": "a"}}, ""},
	} {
		folder := syncs{t: t}
		var losses []footprint.Loss
		c.states[0]["a.yaml"] = "a"
		// The last state is synced twice, since a hold must last.
		for _, state := range append(c.states, c.states[len(c.states)-1]) {
			state["b.yaml"] = "b"
			losses = folder.next(state, "a")
		}
		var want []footprint.Loss
		if c.want != "" {
			want = []footprint.Loss{{From: "app/a.yaml", To: c.want}}
		}
		if !slices.Equal(losses, want) {
			t.Errorf("%s: the losses are %v, want %v", c.name, losses, want)
		}
	}
}
