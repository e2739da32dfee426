package lostfiles_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/source"
)

// syncs follows a folder from one sync to the next, with no approval.
type syncs struct {
	t      *testing.T
	before footprint.Footprint
}

// next syncs a folder whose files hold one named object each. Only files that end in .yaml are read.
func (s *syncs) next(files map[string]string, deleted ...string) []footprint.Loss {
	s.t.Helper()
	dir := s.t.TempDir()
	for name, object := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("kind: ConfigMap\nname: "+object), 0o600); err != nil {
			s.t.Fatal(err)
		}
	}
	folder := lostfiles.Source{Snapshot: source.Folder(dir), Dir: ".", Read: map[string]string{}}
	for name := range files {
		id, err := folder.Snapshot.BlobID(name)
		if err != nil {
			s.t.Fatal(err)
		}
		if strings.HasSuffix(name, ".yaml") {
			folder.Read[name] = id
		}
	}
	render := lostfiles.Render{Sources: []lostfiles.Source{folder}}
	found, err := render.Losses(lostfiles.Search{Before: s.before, ToDelete: deleted, Used: func(string, string) bool { return false }})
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

func TestAMisnamedFileIsReportedUntilItIsMendedOrRemoved(t *testing.T) {
	for seed := range uint64(10) {
		random, folder := rand.New(rand.NewPCG(seed, 0)), syncs{t: t}
		// endings holds the ending of each object's file. An object that has no file is absent.
		endings := map[string]string{}
		for step := range 20 {
			for _, object := range []string{"a", "b", "c", "d"} {
				switch choice := []string{".yaml", ".yaml.txt", ".bak", "remove", "", "", ""}[random.IntN(7)]; {
				case endings[object] == "":
					endings[object] = ".yaml"
				case choice == "remove":
					delete(endings, object)
				case choice != "":
					endings[object] = choice
				}
			}
			files := map[string]string{}
			var misnamed []string
			var want []footprint.Loss
			for _, object := range slices.Sorted(maps.Keys(endings)) {
				files[object+endings[object]] = object
				if endings[object] != ".yaml" {
					misnamed = append(misnamed, object)
					want = append(want, footprint.Loss{From: object + ".yaml", To: object + endings[object]})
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
		if want := fmt.Sprintf(`["a.yaml" was renamed to %q, which is not read]`, left); fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
