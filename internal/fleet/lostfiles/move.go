package lostfiles

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/source"
)

// move returns the old and the new path of a folder that has moved with the source in it, or "" if there is none.
// The sign is a folder that is gone, and at least half of whose files the source now reads.
func (s Source) move(vanished []string) (from, to string) {
	found := map[string]int{}
	for _, name := range vanished {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if s.Read[s.Dir+strings.TrimPrefix(name, dir)] != "" && !isBelow(dir, s.Dir) {
				found[dir]++
			}
		}
	}
	view := s.Snapshot.View()
	for _, dir := range slices.Sorted(maps.Keys(found)) {
		had := slices.DeleteFunc(slices.Clone(vanished), func(name string) bool { return !isBelow(name, dir) })
		if found[dir] > found[from] && 2*found[dir] >= len(had) && !view.Is(dir, source.Dir) {
			from, to = dir, s.Dir
		}
	}
	// A Kustomize overlay often moves together with its base.
	for from != "" && path.Base(from) == path.Base(to) && path.Dir(to) != "." && !view.Is(path.Dir(from), source.Dir) {
		from, to = path.Dir(from), path.Dir(to)
	}
	return from, to
}

func isBelow(name, dir string) bool { return strings.HasPrefix(name, dir+"/") }
