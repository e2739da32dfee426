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
	sameFieldsAnywhere
	takesItsPlace
	sameFields
	declaresDeleted
	foundEarlier
	copiedSettings
	similarName
	sameContent
	sameContentAndName
)

// likenessTo compares the candidate with a vanished file.
func (c candidate) likenessTo(old string, before footprint.Footprint) likeness {
	p := pair{c, old, before}
	switch {
	case c.outside:
		return p.likenessAnywhere()
	case !p.beside() && p.cameAlong():
		return unlike
	}
	return max(p.likenessInside(), p.likenessAnywhere())
}

// likenessInside compares a file that lies in a folder that the root reads from.
func (p pair) likenessInside() likeness {
	switch copied, named := p.isCopy(), p.isNamesake(); {
	case copied && named:
		return sameContentAndName
	case copied:
		return sameContent
	case named || (p.mayHaveChanged() && p.keepsName() && p.declares()):
		return similarName
	case p.wasFoundEarlier():
		return foundEarlier
	case p.mayBeNew() && p.declares():
		return declaresDeleted
	case p.mayBeNew() && p.near && p.setsFieldsOf(p.old):
		return sameFields
	case p.takesPlace():
		return takesItsPlace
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

// mayBeNew counts a file of unknown age as new, so that a lack of history causes a needless hold, and no deletion.
func (p pair) mayBeNew() bool { return p.age == added || p.age == unknown }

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
	misspelt := path.Base(p.name) != path.Base(p.old) && (p.keepsName() || (stem(p.name) == stem(p.old) && p.sameType()))
	return p.mayBeNew() && (misspelt || (p.near && p.keepsName()))
}

// wasFoundEarlier reports whether the candidate is what the last search found, which may have been edited since, and moved or renamed.
func (p pair) wasFoundEarlier() bool {
	last := p.before.Misnamed[p.old]
	renamed := p.mayBeNew() && path.Dir(p.name) == path.Dir(last) && path.Ext(p.name) == path.Ext(last)
	return last != "" && p.mayHaveChanged() && (renamed || path.Base(p.name) == path.Base(last))
}

// takesPlace reports whether the candidate is a new file of the same type, in the same folder or with a word of the same name.
func (p pair) takesPlace() bool {
	switch {
	case !p.mayBeNew() || !p.near || !p.sameType():
		return false
	case p.beside():
		return !p.chartData
	}
	return slices.ContainsFunc(words(p.name), func(word string) bool { return slices.Contains(words(p.old), word) })
}

func (p pair) sameType() bool { return fileType(p.name) == fileType(p.old) }

func fileType(name string) string { return strings.Replace(path.Ext(name), ".yml", ".yaml", 1) }

// words returns the words of a file's stem.
func words(name string) []string {
	return strings.FieldsFunc(stem(name), func(r rune) bool { return r == '-' || r == '_' })
}

// stem returns a file's lower-case name up to the first dot, ignoring leading dots, underscores and spaces.
func stem(name string) string {
	first, _, _ := strings.Cut(strings.TrimLeft(path.Base(name), "._ "), ".")
	return strings.ToLower(strings.TrimSpace(first))
}

// stemPath returns a file's folder and stem, such as app/a for app/a.yaml.bak.
func stemPath(name string) string { return path.Dir(name) + "/" + stem(name) }
