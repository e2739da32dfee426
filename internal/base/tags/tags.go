// Package tags finds things by their properties, such as the applications that declare an object or read a file.
package tags

import (
	"cmp"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/google/btree"
)

// Tag is the hash of a property. Two properties can have the same Tag, so a caller must check what it finds if a wrong match does harm.
type Tag uint64

// Of returns the Tag of a property, such as Of("namespace", "shop").
func Of(parts ...string) Tag {
	var sum xxhash.Digest
	sum.Reset()
	for _, part := range parts {
		_, _ = sum.WriteString(part) // never fails
		_, _ = sum.WriteString("\x00")
	}
	return Tag(sum.Sum64())
}

// Index maps tags to names. It may be read concurrently, but not while it is modified.
type Index struct{ tree *btree.BTreeG[entry] }

type entry struct {
	tag      Tag
	name     string
	position int32
}

func less(a, b entry) bool {
	if a.tag != b.tag {
		return a.tag < b.tag
	}
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.position, b.position)) < 0
}

// New returns an empty Index.
func New() Index {
	const degree = 16
	return Index{btree.NewG(degree, less)}
}

// Clone returns a copy in constant time. The copy may be modified while the original is read. Only one Clone may run at a time.
func (x Index) Clone() Index { return Index{x.tree.Clone()} }

// Replace changes a name's list of tags. before must be the list that the last call gave it.
func (x Index) Replace(name string, before, after []Tag) {
	if slices.Equal(before, after) {
		return
	}
	for i, tag := range before {
		if i >= len(after) || after[i] != tag {
			x.tree.Delete(entry{tag, name, int32(i)})
		}
	}
	for i, tag := range after {
		if i >= len(before) || before[i] != tag {
			x.tree.ReplaceOrInsert(entry{tag, name, int32(i)})
		}
	}
}

// Find yields the names that have a tag, in order, each with the tag's position in its list.
func (x Index) Find(tag Tag) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		x.tree.AscendGreaterOrEqual(entry{tag: tag}, func(e entry) bool { return e.tag == tag && yield(e.name, int(e.position)) })
	}
}

// Names returns the names that have a tag, in order.
func (x Index) Names(tag Tag) (names []string) {
	for name := range x.Find(tag) {
		names = append(names, name)
	}
	return slices.Compact(names)
}

// Positions yields the positions of a tag in one name's list.
func (x Index) Positions(tag Tag, name string) iter.Seq[int] {
	return func(yield func(int) bool) {
		x.tree.AscendGreaterOrEqual(entry{tag: tag, name: name}, func(e entry) bool { return e.tag == tag && e.name == name && yield(int(e.position)) })
	}
}
