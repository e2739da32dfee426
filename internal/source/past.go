package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxPastCommits limits how far LastWith looks back.
const maxPastCommits = 100

// Past is the list of files of an earlier commit. It is comparable.
type Past struct {
	objects *objectStore
	tree    plumbing.Hash
}

// LastWith returns the latest of a snapshot's commit and its first parents that has all the named files.
// It fetches nothing, so found is false if that commit is not on this machine.
func (s *Snapshot) LastWith(names []string) (_ Past, found bool) {
	s = cmp.Or(s.checkedOut, s)
	objects, isGit := s.tree.(*objectStore)
	if !isGit {
		return Past{}, false
	}
	for _, hash := range (history{objects}).recentCommits([]plumbing.Hash{s.resolved}, maxPastCommits) {
		commit, err := objects.peel(hash)
		if err != nil {
			break
		}
		past := Past{objects, commit.TreeHash}
		if !slices.ContainsFunc(names, func(name string) bool { return past.BlobID(name) == "" }) {
			return past, true
		}
	}
	return Past{}, false
}

// BlobID returns the Git blob ID that a file had, or "" if there was none or its folder cannot be read. It follows no link.
func (p Past) BlobID(name string) string {
	file, found := p.file(name)
	if !found {
		return ""
	}
	return file.hash.String()
}

// Content returns what a file held, or nil if it cannot be read.
func (p Past) Content(name string) []byte {
	file, found := p.file(name)
	if !found {
		return nil
	}
	content, _ := p.objects.content(plumbing.BlobObject, file.hash, MaxFileSize)
	return content
}

func (p Past) file(name string) (_ Entry, found bool) {
	at := Entry{Type: Dir, hash: p.tree}
	for part := range strings.SplitSeq(name, "/") {
		if at.Type != Dir {
			return Entry{}, false
		}
		entries, _ := p.objects.entries(at)
		i, found := slices.BinarySearchFunc(entries, Entry{Name: part}, byName)
		if !found {
			return Entry{}, false
		}
		at = entries[i]
	}
	return at, at.Type == File
}
