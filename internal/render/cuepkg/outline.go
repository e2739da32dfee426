package cuepkg

import (
	"encoding/binary"
	"iter"
	"unique"

	"github.com/reconciler/reconciler/internal/model/object"
)

// An outline holds the position of each field of a value. CUE values are too large to keep, so every render has to copy the positions,
// although few ever need one. So an outline is packed into bytes, which are the same for all packages that fill in one definition.

// node is one field or list item of an outline.
type node struct {
	// file is an index into Outcome.Files.
	file, line int
	isItem     bool
	// name is a field's key, or the value of an item's name field.
	name string
	// children holds packed nodes, one after another.
	children []byte
}

func (n node) appendTo(packed []byte) []byte {
	isItem := 0
	if n.isItem {
		isItem = 1
	}
	for _, number := range []int{n.file, n.line, isItem, len(n.name), len(n.children)} {
		packed = binary.AppendVarint(packed, int64(number))
	}
	packed = append(packed, n.name...)
	return append(packed, n.children...)
}

// unpack returns the first node, and the bytes after it.
func unpack(packed []byte) (n node, rest []byte) {
	next := func() int {
		number, size := binary.Varint(packed)
		packed = packed[size:]
		return int(number)
	}
	n.file = next()
	n.line = next()
	n.isItem = next() == 1
	nameEnd := next()
	end := nameEnd + next()
	n.name = string(packed[:nameEnd])
	n.children = packed[nameEnd:end]
	return n, packed[end:]
}

func (n node) all() iter.Seq2[int, node] {
	return func(yield func(int, node) bool) {
		for i, rest := 0, n.children; len(rest) > 0; i++ {
			var child node
			child, rest = unpack(rest)
			if !yield(i, child) {
				return
			}
		}
	}
}

// child finds a field by its key. Like object.Outline, it finds an item by its index or, if that item has another name, by its name.
func (n node) child(s object.Segment) (named node, found bool) {
	for i, child := range n.all() {
		switch {
		case child.isItem != s.IsItem:
			return node{}, false
		case !s.IsItem && child.name == s.Field, s.IsItem && i == s.Index && (s.Name == "" || child.name == s.Name):
			return child, true
		case s.IsItem && s.Name != "" && child.name == s.Name && !found:
			named, found = child, true
		}
	}
	return named, found
}

// origin locates the fields of an exported value.
type origin struct {
	labels  []string
	outline unique.Handle[string]
}

func (o *origin) Locate(path object.Path) object.Position {
	at, _ := unpack([]byte(o.outline.Value()))
	for _, segment := range path {
		child, found := at.child(segment)
		if !found {
			break
		}
		at = child
	}
	return object.Position{File: o.labels[at.file], Line: at.line}
}
