package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/google/renameio/v2/maybe"
)

// Edit holds new contents for some files of one folder, or of one branch. It is never modified. The zero value changes nothing.
type Edit struct {
	// Base is what the files are changed in.
	Base  *Snapshot
	files map[string][]byte
}

// head identifies what an edit changes: a folder, or a branch. It is zero for a tag or a commit.
type head struct{ folder, repo, branch string }

func (s *Snapshot) head() head {
	s = cmp.Or(s.unedited, s)
	if folder, ok := s.tree.(*folderTree); ok {
		return head{folder: folder.dir}
	} else if s.branch != "" {
		return head{repo: s.Repo, branch: s.branch}
	}
	return head{}
}

// IsFolder reports whether the snapshot is of files on disk.
func (s *Snapshot) IsFolder() bool { return s.head().folder != "" }

// Branch returns the branch that the snapshot is the tip of, or "".
func (s *Snapshot) Branch() string { return s.branch }

// With returns the edit with one more file changed. The file must exist.
func (e Edit) With(in *Snapshot, name string, content []byte) (Edit, error) {
	in = cmp.Or(in.unedited, in)
	resolved, file, err := in.resolve(name)
	if err != nil {
		return e, err
	}
	stored, err := file.snapshot.read(file.path, file.Entry)
	switch {
	case err != nil:
		return e, err
	case file.snapshot != in || isLFSPointer(stored):
		return e, errors.New("is in a submodule, or in Git LFS")
	case in.head() == head{}:
		return e, fmt.Errorf("is read from %s at a tag or a commit, and not at a branch", in.Repo)
	case e.Base != nil && e.Base.head() != in.head():
		return e, errors.New("is in another repository or branch than the other edits, and a promotion is one commit")
	}
	files := map[string][]byte{}
	maps.Copy(files, e.files)
	files[resolved] = content
	return Edit{in, files}, nil
}

// Names returns the sorted paths of the changed files.
func (e Edit) Names() []string { return slices.Sorted(maps.Keys(e.files)) }

// Content returns a changed file's new content.
func (e Edit) Content(name string) []byte { return e.files[name] }

// Save writes the edit of a folder to disk. It writes nothing if one of the files has changed since it was read.
func (e Edit) Save() error {
	modes := map[string]os.FileMode{}
	onDisk := func(name string) string { return filepath.Join(e.Base.head().folder, filepath.FromSlash(name)) }
	for _, name := range e.Names() {
		read, err := e.Base.readFile(name)
		now, readErr := os.ReadFile(onDisk(name))
		info, statErr := os.Stat(onDisk(name))
		if err := cmp.Or(err, readErr, statErr); err != nil {
			return err
		} else if !bytes.Equal(read, now) {
			return fmt.Errorf("%s has changed meanwhile; try again", e.Base.Label(name))
		}
		modes[name] = info.Mode().Perm()
	}
	for _, name := range e.Names() {
		if err := maybe.WriteFile(onDisk(name), e.files[name], modes[name]); err != nil {
			return err
		}
	}
	return nil
}

// Show makes the session give an edit's files in place of the real ones. No load may be running.
func (s *Session) Show(e Edit) {
	s.edited = nil
	if e.Base == nil {
		return
	}
	edited := *e.Base
	edited.unedited, edited.tree, edited.cache = e.Base, editedTree{e.Base.tree, e.Base.top, e.files}, &snapshotCache{}
	edited.top = Entry{Type: Dir} // without a hash, nobody takes it for the commit's tree
	s.edited = &edited
}

func (s *Session) withEdit(snapshot *Snapshot) *Snapshot {
	if s.edited != nil && s.edited.head() == snapshot.head() {
		return s.edited
	}
	return snapshot
}

// editedTree is a tree with other contents for some files.
type editedTree struct {
	tree
	top   Entry
	files map[string][]byte
}

func (t editedTree) list(name string, dir Entry) ([]Entry, error) {
	if name == "." {
		dir = t.top
	}
	entries, err := t.tree.list(name, dir)
	for file, content := range t.files {
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == path.Base(file) }); path.Dir(file) == name && i >= 0 {
			entries = slices.Clone(entries)
			entries[i].hash = plumbing.ComputeHash(plumbing.BlobObject, content)
		}
	}
	return entries, err
}

func (t editedTree) read(name string, file Entry) ([]byte, error) {
	if content, edited := t.files[name]; edited {
		return content, nil
	}
	return t.tree.read(name, file)
}
