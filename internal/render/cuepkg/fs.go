package cuepkg

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"cuelang.org/go/cue"

	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/render/files"
	"github.com/reconciler/reconciler/internal/render/manifest"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/schema"
)

// moduleFS is the file system that CUE sees: the repository, with this program's built-in schemas mounted under cue.mod/gen.
type moduleFS struct {
	view           *env.Files
	root           string // the CUE module's folder in the repository
	dir            string // the package's folder
	registry       *registry
	encodingErrors *encodingErrors
	// loaded is set once the package is loaded. Any later read is for @embed.
	loaded *atomic.Bool
	// importsFile is the text of the made-up file through which imports are loaded without their package.
	importsFile string
	// hideModuleFile makes Open fail for module.cue.
	hideModuleFile bool
}

// encodingErrors collects the files that are not UTF-8. CUE would silently replace their invalid bytes.
type encodingErrors struct {
	sync.Mutex
	findings finding.List
}

func (m moduleFS) mount() string { return path.Join(m.root, "cue.mod/gen", schema.ImportPrefix) }

func (m moduleFS) moduleFile() string { return path.Join(m.root, "cue.mod/module.cue") }

// importsFileName cannot collide with a user's file, since snapshots hide .git.
func (m moduleFS) importsFileName() string { return path.Join(m.root, ".git/imports.cue") }

// inRepository turns CUE's name for a file into its path. It returns false outside the user's files, as in a downloaded module.
func (m moduleFS) inRepository(filename string) (string, bool) {
	name, absolute := strings.CutPrefix(filename, "/")
	return name, absolute && !strings.HasPrefix(name, downloads) && !strings.HasPrefix(name, m.mount()+"/")
}

// mounted returns the file system and inner path for a path in the built-in schemas or in a downloaded module. Otherwise it returns nil.
func (m moduleFS) mounted(name string) (_ fs.FS, inner string) {
	if rest, ok := strings.CutPrefix(name+"/", m.mount()+"/"); ok {
		return schema.Files(), path.Clean(rest)
	}
	return m.registry.mounted(name)
}

func (m moduleFS) Stat(name string) (fs.FileInfo, error) {
	if mounted, inner := m.mounted(name); mounted != nil {
		return fs.Stat(mounted, inner)
	}
	if strings.HasPrefix(m.mount(), name+"/") {
		return files.Info(path.Base(name), source.Dir), nil
	}
	if name == m.moduleFile() {
		return files.Info(path.Base(name), source.File), nil
	}
	kind, err := m.view.Stat(name)
	return describe(path.Base(name), kind), err
}

func (m moduleFS) ReadFile(name string) ([]byte, error) {
	if mounted, inner := m.mounted(name); mounted != nil {
		return fs.ReadFile(mounted, inner)
	}
	if name == m.importsFileName() {
		return []byte(m.importsFile), nil
	}
	content, err := m.view.ReadFile(name)
	if name == m.moduleFile() && (errors.Is(err, fs.ErrNotExist) || (err == nil && len(bytes.TrimSpace(content)) == 0)) {
		// Make up a missing module.cue. Without one, CUE imports nothing, not even the built-in schemas.
		return fmt.Appendf(nil, "module: %q\nlanguage: version: %q\n", "unnamed.invalid", cue.LanguageVersion()), nil
	}
	// Leave other types of file unconverted, since @embed may need their exact bytes.
	if err != nil || (path.Ext(name) != ".cue" && !manifest.IsManifestName(name)) {
		return slices.Clone(content), err
	}
	text, findings := manifest.Text(name, content)
	if !findings.Failed() {
		return text, nil
	}
	for i := range findings { // a label costs a request, so ask for it only now
		findings[i].File = m.view.Label(name)
	}
	m.encodingErrors.Lock()
	defer m.encodingErrors.Unlock()
	m.encodingErrors.findings = append(m.encodingErrors.findings, findings...)
	return slices.Clone(content), nil
}

func (m moduleFS) ReadDir(name string) ([]fs.DirEntry, error) {
	if mounted, inner := m.mounted(name); mounted != nil {
		return fs.ReadDir(mounted, inner)
	}
	entries, err := m.entries(name)
	found := make([]fs.DirEntry, 0, len(entries))
	for _, entry := range entries {
		// Hide symlinks that are not .cue files. CUE would follow them, and fail on a broken link that it does not need.
		if entry.Type != source.Link || path.Ext(entry.Name) == ".cue" {
			found = append(found, fs.FileInfoToDirEntry(describe(entry.Name, entry.Type)))
		}
	}
	return found, err
}

// entries lists a folder of the repository. To load a package, CUE lists the folders above it and those of its imports, and reads
// their files. Only .cue files and cue.mod matter there. Hiding the rest keeps a render from depending on a thousand sibling folders.
func (m moduleFS) entries(name string) ([]source.Entry, error) {
	if name == m.dir || m.loaded.Load() {
		return m.view.ReadDir(name)
	}
	entries, err := m.view.ReadDirExt(name, ".cue")
	if err != nil {
		return nil, err
	}
	if kind, err := m.view.Stat(path.Join(name, "cue.mod")); err == nil {
		entries = append(slices.Clone(entries), source.Entry{Name: "cue.mod", Type: kind})
		slices.SortFunc(entries, func(a, b source.Entry) int { return strings.Compare(a.Name, b.Name) })
	}
	return entries, nil
}

func (m moduleFS) Open(name string) (fs.File, error) {
	if m.hideModuleFile && name == m.moduleFile() {
		return nil, fs.ErrNotExist
	}
	stat, err := m.Stat(name)
	if err != nil {
		return nil, err
	}
	if stat.IsDir() { // CUE opens a folder only to learn that it is one
		return file{bytes.NewReader(nil), stat}, nil
	}
	content, err := m.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return file{bytes.NewReader(content), stat}, nil
}

// describe returns the fs.FileInfo for an entry. Anything but a folder is shown as a regular file.
func describe(name string, kind source.Type) fs.FileInfo {
	if kind != source.Dir {
		kind = source.File
	}
	return files.Info(name, kind)
}

type file struct {
	*bytes.Reader
	info fs.FileInfo
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (file) Close() error                 { return nil }
