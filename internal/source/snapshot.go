// Package source turns folders and Git repositories into immutable snapshots, whose paths cannot escape the repository.
//
// A RepoCache fetches and polls repositories. A Session opens a consistent set of Snapshots from the RepoCache. A
// render reads a Snapshot through a View, which records the Inputs that decide whether the render can be reused.
package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/reconciler/reconciler/internal/model/object"
)

// MaxFileSize is the size of the largest file that a render may read.
const MaxFileSize = 32 << 20

const maxLinks = 40

// ErrOutside means that a path or a symlink leads outside the repository.
var ErrOutside = errors.New("leads outside the repository")

var errTooLarge = fmt.Errorf("is larger than the limit of %d MiB", MaxFileSize>>20)

// Type is the type of a folder's entry.
type Type uint8

// The types of entry. Special covers sockets, pipes and devices. A View shows a Submodule as a Dir.
const (
	File Type = iota
	Dir
	Link
	Submodule
	Special
)

// Entry is an entry of a folder. Links are not followed.
type Entry struct {
	Name string
	Type Type
	hash plumbing.Hash // zero for files on disk
}

// tree is the storage behind a snapshot. The paths that it receives contain no symlinks.
type tree interface {
	// list returns a folder's entries, sorted by name.
	list(name string, dir Entry) ([]Entry, error)
	// read returns a file's content, or a link's target.
	read(name string, file Entry) ([]byte, error)
	// isKnownNonLFS reports whether an earlier read showed that a file is not an LFS pointer. Its Git hash then identifies its content.
	isKnownNonLFS(file Entry) bool
}

// Snapshot is a repository at one moment. Paths are slash-separated and
// relative to its top.
type Snapshot struct {
	// Repo identifies the repository by its canonical URL, or a folder by its path. It does not depend on the revision.
	Repo   string
	Commit object.Commit
	// CommitTime is the committer's timestamp. It is zero for files on disk.
	CommitTime time.Time
	// HidesBranch says that the revision was read as a range of tags, although a branch has the same name.
	HidesBranch bool

	// branch is set if the revision names one.
	branch string
	// unedited is set in a snapshot that shows an Edit.
	unedited *Snapshot
	// checkedOut is the commit at HEAD, in the snapshot of a work tree.
	checkedOut *Snapshot

	tree  tree
	top   Entry
	label func(name string) string
	// resolved is the hash of the commit or annotated tag that the revision resolved to.
	resolved plumbing.Hash
	cache    *snapshotCache
	// origin fetches submodules and LFS files with a project's credentials. It is set only in the snapshots that an Opener returns.
	origin *origin
}

// Label returns a file's name as messages show it. For a local root, that is the path as the user would type it.
func (s *Snapshot) Label(name string) string {
	if s.label == nil {
		return name
	}
	return s.label(name)
}

// node is a file or folder, with the snapshot that contains it. Inside a submodule, that is the submodule's snapshot.
type node struct {
	Entry
	snapshot *Snapshot
	path     string // relative to the top of snapshot
}

func (s *Snapshot) topNode() node { return node{s.top, s, "."} }

// resolve follows symlinks and submodules, and returns the real path of name with its node.
func (s *Snapshot) resolve(name string) (string, node, error) {
	var trail []string
	nodes := []node{s.topNode()}
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		part := rest[0]
		rest = rest[1:]
		switch {
		case part == "" || part == ".":
			continue
		case part == ".." && len(trail) == 0:
			return "", node{}, ErrOutside
		case part == "..":
			trail, nodes = trail[:len(trail)-1], nodes[:len(nodes)-1]
			continue
		}
		next, err := nodes[len(nodes)-1].child(part)
		if err != nil {
			return "", node{}, err
		}
		if next.Type != Link {
			trail, nodes = append(trail, part), append(nodes, next)
			continue
		}
		links++
		if links > maxLinks {
			return "", node{}, errors.New("is a loop of links")
		}
		target, err := next.linkTarget()
		if err != nil {
			return "", node{}, err
		}
		rest = append(target, rest...)
	}
	return cmp.Or(strings.Join(trail, "/"), "."), nodes[len(nodes)-1], nil
}

func (n node) linkTarget() ([]string, error) {
	target, err := n.snapshot.read(n.path, n.Entry)
	if err != nil {
		return nil, err
	}
	if path.IsAbs(string(target)) {
		return nil, ErrOutside
	}
	return strings.Split(string(target), "/"), nil
}

func (n node) child(name string) (node, error) {
	entries, err := n.entries()
	if err != nil {
		return node{}, err
	}
	i, found := slices.BinarySearchFunc(entries, name, func(e Entry, name string) int { return cmp.Compare(e.Name, name) })
	if !found {
		return node{}, fs.ErrNotExist
	}
	child := node{entries[i], n.snapshot, path.Join(n.path, name)}
	if child.Type != Submodule {
		return child, nil
	}
	inner, err := n.snapshot.origin.submodule(child)
	if err != nil {
		return node{}, err
	}
	return inner.topNode(), nil
}

func (n node) entries() ([]Entry, error) {
	if n.Type != Dir {
		return nil, fs.ErrNotExist
	}
	return n.snapshot.list(n.path, n.Entry)
}

func (s *Snapshot) list(name string, dir Entry) ([]Entry, error) {
	entries, err := s.tree.list(name, dir)
	return entries, s.noteDamage(err)
}

func (s *Snapshot) read(name string, file Entry) ([]byte, error) {
	content, err := s.tree.read(name, file)
	return content, s.noteDamage(err)
}

func (s *Snapshot) readDir(name string) ([]Entry, error) {
	_, dir, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	entries, err := dir.entries()
	entries = slices.Clone(entries)
	for i := range entries {
		if entries[i].Type == Submodule {
			entries[i].Type = Dir
		}
	}
	return entries, err
}

func (s *Snapshot) readFile(name string) ([]byte, error) {
	_, file, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	return file.content()
}

var errNotFile = errors.New("is not a regular file")

func (n node) content() ([]byte, error) {
	if n.Type != File {
		return nil, errNotFile
	}
	content, err := n.snapshot.read(n.path, n.Entry)
	if err == nil && isLFSPointer(content) {
		return n.snapshot.readLFSFile(content)
	}
	return content, err
}

// BlobID returns the Git blob ID of a file's content. It avoids reading the file if the ID is already known.
func (s *Snapshot) BlobID(name string) (string, error) {
	_, file, err := s.resolve(name)
	if err != nil {
		return "", err
	}
	if file.Type == File && file.snapshot.tree.isKnownNonLFS(file.Entry) {
		return file.hash.String(), nil
	}
	content, err := file.content()
	if err != nil {
		return "", err
	}
	return plumbing.ComputeHash(plumbing.BlobObject, content).String(), nil
}

// readConfigFile reads a top-level file such as .gitmodules, or returns nil. Like Git, it follows no symlink.
func (s *Snapshot) readConfigFile(name string) ([]byte, error) {
	entries, err := s.topNode().entries()
	for _, entry := range entries {
		if entry.Name == name && entry.Type == File {
			return s.read(name, entry)
		}
	}
	return nil, err
}

// parseGitConfig parses a file in the format of Git's configuration.
func parseGitConfig(name string, content []byte) (*config.Config, error) {
	parsed := config.New()
	if config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(content, []byte("\ufeff")))).Decode(parsed) != nil {
		// The parser's error is dropped, since it may quote a password in a URL.
		return nil, fmt.Errorf("%s cannot be parsed; git config --list --file %[1]s names the line", name)
	}
	return parsed, nil
}
