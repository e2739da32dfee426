package gitpack

import (
	"bytes"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// noteLinks records what an object refers to and the store lacks, except for parents and submodules.
// base is the object that it was a delta of, if any.
func (r *receiver) noteLinks(object Object, base []byte) error {
	if !r.rules.CheckLinks || object.Type == plumbing.BlobObject {
		return nil
	}
	if object.Type == plumbing.TreeObject {
		return r.noteEntries(object.Content, base)
	}
	// A commit starts with "tree ID", and a tag with "object ID".
	line, _, _ := bytes.Cut(object.Content, []byte("\n"))
	_, id, _ := bytes.Cut(line, []byte(" "))
	r.note(plumbing.NewHash(string(id)))
	return nil
}

// noteEntries skips the entries that a tree shares with its base. The base is either in the store, or is checked itself.
func (r *receiver) noteEntries(tree, base []byte) error {
	for len(tree) > 0 {
		current, rest, err := CutTreeEntry(tree)
		if err != nil {
			return err
		}
		shared := false
		for len(base) > 0 && !shared {
			var old TreeEntry
			var after []byte
			if encoded := tree[:len(tree)-len(rest)]; bytes.HasPrefix(base, encoded) {
				shared = true
				after = base[len(encoded):]
			} else if old, after, err = CutTreeEntry(base); err != nil {
				return err
			} else if bytes.Compare(old.Name, current.Name) > 0 {
				break
			}
			base = after
		}
		if !shared && current.Mode != filemode.Submodule {
			r.note(current.Hash)
		}
		tree = rest
	}
	return nil
}

func (r *receiver) note(hash plumbing.Hash) {
	if !r.store.Has(hash) {
		r.unknown[hash] = true
	}
}
