package lostfiles

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/model/footprint"
)

// emptyBlob is the prefix of Git's blob ID for an empty file.
const emptyBlob = "e69de29b"

// likeness ranks the signs that a file is another under a new name.
type likeness int

const (
	unlike likeness = iota
	foundEarlier
	takesItsPlace
	declaresDeleted
	similarName
	sameContent
	sameContentAndName
)

// likenessTo compares the candidate with a vanished file.
func (c candidate) likenessTo(old string, before footprint.Footprint) likeness {
	p := pair{c, old, before}
	switch copied, named := p.isCopy(), p.isNamesake(); {
	case !p.beside() && p.cameAlong():
		return unlike
	case copied && named:
		return sameContentAndName
	case copied:
		return sameContent
	case named:
		return similarName
	case (c.age == added || (p.mayHaveChanged() && p.keepsName())) && c.declares():
		return declaresDeleted
	case p.takesPlace():
		return takesItsPlace
	case p.mayHaveChanged() && path.Base(c.name) == path.Base(before.Misnamed[old]): // it may have been edited and moved since
		return foundEarlier
	}
	return unlike
}

// pair is a candidate, and a vanished file that it may be.
type pair struct {
	candidate
	old    string
	before footprint.Footprint
}

func (p pair) beside() bool         { return strings.EqualFold(path.Dir(p.name), path.Dir(p.old)) }
func (p pair) keepsName() bool      { return strings.HasPrefix(path.Base(p.name), path.Base(p.old)) }
func (p pair) mayHaveChanged() bool { return p.age != unchanged && p.age != present }

// cameAlong reports whether a file like the candidate used to lie unread beside the vanished one.
func (p pair) cameAlong() bool {
	twin := path.Join(path.Dir(p.old), path.Base(p.name))
	return slices.Contains(p.before.Others, twin) && cmp.Or(p.before.Namesakes[twin], p.id) == p.id
}

// isCopy reports whether the candidate has the vanished file's content, and that is unlikely to be chance.
func (p pair) isCopy() bool {
	switch {
	case p.id == emptyBlob || p.id != p.before.Files[p.old]:
		return false
	case p.age == unchanged: // a move may be made in two commits
		return !p.beside() && p.declares()
	case !p.near && path.Base(p.name) == path.Base(p.old): // many charts have the same .helmignore
		return p.declares()
	}
	return true
}

func (p pair) isNamesake() bool {
	if p.beside() {
		return p.mayHaveChanged() && stem(p.name) == stem(p.old)
	}
	return p.near && p.age == added && p.keepsName()
}

// takesPlace reports whether the candidate is a new file of the same type in the same folder.
// A chart may use any of its files, so one of those must have a similar name too.
func (p pair) takesPlace() bool {
	similar := strings.HasPrefix(stem(p.name), stem(p.old)) || strings.HasPrefix(stem(p.old), stem(p.name))
	return p.age == added && p.beside() && path.Ext(p.name) == path.Ext(p.old) && (similar || !p.inert)
}

// stem returns a file's lower-case name up to the first dot, ignoring leading dots, underscores and spaces.
func stem(name string) string {
	first, _, _ := strings.Cut(strings.TrimLeft(path.Base(name), "._ "), ".")
	return strings.ToLower(strings.TrimSpace(first))
}

// stemPath is the same for the files of one folder that have one stem.
func stemPath(name string) string { return path.Dir(name) + "/" + stem(name) }
