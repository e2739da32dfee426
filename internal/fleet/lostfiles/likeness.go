package lostfiles

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source"
)

// candidate is a file that nothing uses, and so may be a renamed file.
type candidate struct {
	name, id string
	kind     candidateKind
	// mentions reports whether it looks like the manifest of an object that would be deleted.
	mentions func() bool
}

// candidateKind is what is known of a candidate's past. The less that is, the more alike it must be to count.
type candidateKind int

const (
	added          candidateKind = iota // it was not there at the last sync
	rewritten                           // it was there, with other content
	existing                            // it was there, with content that was not recorded
	elsewhere                           // it lies among the files of another application
	inertElsewhere                      // likewise, and is read to no effect, as is a chart's README
)

func newCandidate(snapshot *source.Snapshot, name string, search Search) candidate {
	mentions := sync.OnceValue(func() bool {
		content, _ := snapshot.View().ReadFile(name) // an unreadable file mentions nothing
		return hasWord(content, "kind") && slices.ContainsFunc(search.ToDelete, func(key object.Key) bool {
			return hasWord(content, key.Kind) && hasWord(content, key.Name)
		})
	})
	return candidate{name: name, id: idOf(snapshot, name), mentions: mentions}
}

// emptyBlob is the prefix of Git's blob ID for an empty file.
const emptyBlob = "e69de29b"

// likeness ranks the signs that a file is another under a new name.
type likeness int

const (
	unlike likeness = iota
	foundEarlier
	mentionsDeleted
	similarName
	sameContent
	sameContentAndName
)

// likenessTo compares the candidate with a vanished file.
func (c candidate) likenessTo(old string, before footprint.Footprint) likeness {
	beside := strings.EqualFold(path.Dir(c.name), path.Dir(old))
	sameID := c.id != emptyBlob && c.id == before.Files[old]
	copied := c.kind <= existing && sameID
	named := c.kind <= rewritten && beside && stem(c.name) == stem(old)
	moved := sameID || strings.HasPrefix(path.Base(c.name), path.Base(old))
	switch {
	case copied && named:
		return sameContentAndName
	case copied:
		return sameContent
	case named:
		return similarName
	case ((c.kind == added && (beside || moved)) || (c.kind == elsewhere && moved)) && c.mentions():
		return mentionsDeleted
	case c.kind != existing && path.Base(c.name) == path.Base(before.Misnamed[old]): // it may have been edited, and its folder moved
		return foundEarlier
	}
	return unlike
}

// stem returns a file's lower-case name up to the first dot, ignoring leading dots, underscores and spaces.
func stem(name string) string {
	first, _, _ := strings.Cut(strings.TrimLeft(path.Base(name), "._ "), ".")
	return strings.ToLower(strings.TrimSpace(first))
}

// stemPath is the same for the files of one folder that have one stem.
func stemPath(name string) string { return path.Dir(name) + "/" + stem(name) }

func hasWord(text []byte, word string) bool {
	return regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(word) + `($|[^\w.-])`).Match(text)
}
