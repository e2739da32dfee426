package gitpack

import (
	"bytes"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

var errMalformedTree = errors.New("malformed tree")

// TreeEntry is an entry of a tree object. Name points into the tree's content.
type TreeEntry struct {
	Name []byte
	// Mode is one of Dir, Symlink, Submodule and Regular. Permissions are dropped.
	Mode filemode.FileMode
	Hash plumbing.Hash
}

// CutTreeEntry splits the first entry off a tree's content. Unlike go-git's decoder, it allocates nothing.
func CutTreeEntry(tree []byte) (first TreeEntry, rest []byte, _ error) {
	const maxModeDigits, typeBits = 7, 0o170000
	space := bytes.IndexByte(tree, ' ')
	end := bytes.IndexByte(tree, 0)
	if space < 1 || space > maxModeDigits || end <= space+1 || len(tree) <= end+hashSize {
		return first, nil, errMalformedTree
	}
	for _, digit := range tree[:space] {
		if digit < '0' || digit > '7' {
			return first, nil, errMalformedTree
		}
		first.Mode = first.Mode<<3 | filemode.FileMode(digit-'0')
	}
	switch first.Mode &= typeBits; first.Mode {
	case filemode.Dir, filemode.Symlink:
	case filemode.Regular & typeBits:
		first.Mode = filemode.Regular
	default: // as in Git
		first.Mode = filemode.Submodule
	}
	first.Name = tree[space+1 : end]
	first.Hash = plumbing.Hash(tree[end+1:])
	return first, tree[end+1+hashSize:], nil
}
