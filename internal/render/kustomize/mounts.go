package kustomize

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reconciler/reconciler/internal/source"
)

// remotes is where remote bases are mounted. Snapshots hide .git, so the path cannot collide with a user's file.
const remotes = ".git/remotes/"

// mounts is the file tree of a build: the source's repository, with remote bases and in-memory files mounted in it.
type mounts struct {
	own     *source.View
	remotes []*source.View
	virtual map[string]virtualFile
	// stats holds the results of Stat, since a build asks several times about each path.
	stats map[statKey]statResult
}

type statKey struct {
	view *source.View
	name string
}

type statResult struct {
	resolved string
	kind     source.Type
	err      error
}

// virtualFile is a file that exists only in memory: a download, or a chart's output.
type virtualFile struct {
	label   string
	content []byte
}

// mount mounts a remote repository, and returns its path.
func (m *mounts) mount(view *source.View) string {
	i := slices.Index(m.remotes, view)
	if i < 0 {
		i = len(m.remotes)
		m.remotes = append(m.remotes, view)
	}
	return remotes + strconv.Itoa(i)
}

// addFile adds a virtual file to a folder, and returns its base name.
func (m *mounts) addFile(dir, label string, content []byte) string {
	name := fmt.Sprintf(".reconciler-%d.yaml", len(m.virtual))
	m.virtual[path.Join(dir, name)] = virtualFile{label, content}
	return name
}

// split returns the repository that holds a path, that repository's mount point, and the path within it.
func (m *mounts) split(name string) (view *source.View, top, inside string) {
	number, rest, _ := strings.Cut(strings.TrimPrefix(name, remotes), "/")
	if i, err := strconv.Atoi(number); strings.HasPrefix(name, remotes) && err == nil && i >= 0 && i < len(m.remotes) {
		return m.remotes[i], remotes + number, path.Clean(rest)
	}
	return m.own, ".", name
}

func (m *mounts) Label(name string) string {
	if file, ok := m.virtual[name]; ok {
		return file.label
	}
	view, _, inside := m.split(name)
	return view.Label(inside)
}

func (m *mounts) Stat(name string) (string, source.Type, error) {
	if _, ok := m.virtual[name]; ok {
		return name, source.File, nil
	}
	view, top, inside := m.split(name)
	key := statKey{view, inside}
	r, known := m.stats[key]
	if !known {
		r.resolved, r.kind, r.err = view.Stat(inside)
		r.resolved = path.Join(top, r.resolved)
		m.stats[key] = r
	}
	return r.resolved, r.kind, r.err
}

func (m *mounts) Is(name string, want source.Type) bool {
	_, kind, err := m.Stat(name)
	return err == nil && kind == want
}

func (m *mounts) ReadFile(name string) ([]byte, error) {
	if file, ok := m.virtual[name]; ok {
		return file.content, nil
	}
	view, _, inside := m.split(name)
	return view.ReadFile(inside)
}

func (m *mounts) ReadDir(name string) ([]source.Entry, error) {
	view, _, inside := m.split(name)
	return view.ReadDir(inside)
}
