package source

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconciler/reconciler/internal/base/memo"
)

// Tree is the hash of a commit's top-level Git tree, and so identifies all its files. It is zero for a folder on disk.
type Tree struct{ hash plumbing.Hash }

// Tree returns the snapshot's Git tree.
func (s *Snapshot) Tree() Tree { return Tree{s.top.hash} }

// snapshotCache holds results computed from a snapshot. Each project gets its own copy of the Snapshot, and the copies share this cache.
type snapshotCache struct {
	listings     memo.Map[fileOp, []Entry]
	fingerprints memo.Map[fileOp, string]
	changes      memo.Map[Tree, map[string]change]
	// news is the entry of changes that ChangedSince last used.
	news atomic.Pointer[map[string]change]
}

// change is how a path differs between two trees. The zero value means that it does not.
type change uint8

const (
	// edited is for a file with other content, and for a folder with any change below it.
	edited change = iota + 1
	// replaced is for a path that was added or removed, or has another type.
	replaced
)

// changesSince returns the paths that differ from an earlier tree, and their parent folders.
// known is false if the trees cannot be compared, as for a folder on disk.
func (s *Snapshot) changesSince(earlier Tree) (changed map[string]change, known bool) {
	if earlier == (Tree{}) || s.Tree() == (Tree{}) {
		return nil, false
	}
	if earlier == s.Tree() {
		return nil, true
	}
	// Renders that were last checked at many different commits are quicker to check one by one.
	const maxComparisons = 8
	if compared := s.cache.changes.Keys(); len(compared) >= maxComparisons && !slices.Contains(compared, earlier) {
		return nil, false
	}
	changed, err := s.cache.changes.Do(earlier, func() (map[string]change, error) {
		changed := map[string]change{}
		return changed, s.diff(".", Entry{Type: Dir, hash: earlier.hash}, s.top, changed)
	})
	return changed, err == nil
}

var errIndirectChange = errors.New("a link or a submodule has changed, and with it any name below")

// diff adds the paths that differ between two entries to changed. A zero Entry means absent.
func (s *Snapshot) diff(name string, before, after Entry, changed map[string]change) error {
	if before.hash == after.hash && before.Type == after.Type {
		return nil
	}
	changed[name] = edited
	if before.hash.IsZero() || after.hash.IsZero() || before.Type != after.Type {
		changed[name] = replaced
	}
	if o, ok := s.tree.(*objectStore); ok {
		defer o.evict(before)
	}
	oldEntries, err := s.previousChildren(name, before)
	if err != nil {
		return err
	}
	newEntries, err := s.children(name, after)
	for err == nil && len(oldEntries)+len(newEntries) > 0 {
		var old, current Entry
		switch {
		case len(newEntries) == 0 || (len(oldEntries) > 0 && oldEntries[0].Name < newEntries[0].Name): // removed
			old, oldEntries = oldEntries[0], oldEntries[1:]
		case len(oldEntries) == 0 || newEntries[0].Name < oldEntries[0].Name: // added
			current, newEntries = newEntries[0], newEntries[1:]
		default:
			old, oldEntries = oldEntries[0], oldEntries[1:]
			current, newEntries = newEntries[0], newEntries[1:]
		}
		if old != current {
			err = s.diff(path.Join(name, cmp.Or(current.Name, old.Name)), old, current, changed)
		}
	}
	return err
}

// previousChildren lists a folder of an earlier commit.
// That commit may be gone after a force push or a cache eviction, so a failure does not mark the clone as corrupt.
func (s *Snapshot) previousChildren(name string, e Entry) ([]Entry, error) {
	if o, ok := s.tree.(*objectStore); ok && e.Type == Dir {
		return o.entries(e)
	}
	return s.children(name, e)
}

func (s *Snapshot) children(name string, e Entry) ([]Entry, error) {
	switch e.Type {
	case File:
		return nil, nil
	case Dir:
		return s.list(name, e)
	}
	return nil, errIndirectChange
}

// isDirect reports whether a path, existing or not, is reached without crossing a symlink or a
// submodule. Only for such a path can changesSince be trusted to list a change.
func (s *Snapshot) isDirect(name string) bool {
	if name == "." || !fs.ValidPath(name) {
		return name == "."
	}
	at := s.topNode()
	for part := range strings.SplitSeq(name, "/") {
		next, err := at.child(part)
		if err != nil {
			return errors.Is(err, fs.ErrNotExist)
		}
		if next.Type == Link || next.snapshot != s {
			return false
		}
		at = next
	}
	return true
}

// Undone returns a file whose change from before to after is not all in s: s has the file as before has it, or lacks a line that was added.
// It returns "" if there is none, or if the trees cannot be compared.
func (s *Snapshot) Undone(before, after *Snapshot) string {
	made, _ := after.changesSince(before.Tree())
	kept, known := s.changesSince(before.Tree())
	undone := ""
	for name := range made {
		if known && (kept[name] == 0 || !s.lines(name).IsSuperset(after.lines(name).Difference(before.lines(name)))) {
			undone = max(undone, name) // a file sorts after its folders
		}
	}
	return undone
}

// lines returns a file's lines, without their indentation. A folder, or a file that is absent, has none.
func (s *Snapshot) lines(name string) sets.Set[string] {
	content, _ := s.View().ReadFile(name)
	lines := sets.New[string]()
	for line := range strings.Lines(string(content)) {
		lines.Insert(strings.TrimSpace(line))
	}
	return lines.Delete("")
}
