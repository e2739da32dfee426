package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/reconciler/reconciler/internal/base/giturl"
)

// Root says where the root folder is.
type Root struct {
	// URLs all refer to the root's repository. Identity is derived from the first.
	URLs []string
	// Dir is the root folder within the repository.
	Dir string
	// Ref is the revision to read from git.
	Ref string

	// folder is set when the root is read from disk.
	folder *checkout
	// checkout is set when the repository is on this machine, even if the root is read from a commit.
	checkout *checkout
	// localPath is the SOURCE argument as the user typed it, if that is a local path.
	// localDir is the same folder, relative to the repository.
	localPath, localDir string
}

func findRoot(location, ref, dir string) (Root, error) {
	local, isLocal := localPath(location)
	if _, err := os.Stat(location); err == nil {
		local, isLocal = location, true
	}
	if !isLocal {
		return Root{URLs: []string{location}, Ref: ref}.within(dir)
	}
	found, inside, err := openLocal(local)
	if err != nil {
		return Root{}, err
	}
	root := Root{URLs: found.urls(), Dir: inside, Ref: ref, localPath: location, localDir: inside, checkout: found}
	if ref == "" && !found.bare && !strings.HasPrefix(location, "file://") {
		root.folder = found
	} else {
		root.localPath = found.top
	}
	return root.within(dir)
}

// openLocal returns the repository that contains dir, and the path of dir within the repository.
func openLocal(dir string) (*checkout, string, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		abs, err = filepath.EvalSymlinks(abs)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", fmt.Errorf("the folder %s does not exist", dir)
	}
	if err != nil {
		return nil, "", err
	}
	if info, err := os.Stat(abs); err != nil || !info.IsDir() {
		return nil, "", cmp.Or(err, fmt.Errorf("%s is a file; give the folder that holds it", dir))
	}
	found, err := findCheckout(abs)
	if err != nil {
		return nil, "", err
	}
	inside, err := filepath.Rel(found.top, abs)
	return found, filepath.ToSlash(inside), err
}

func (r Root) within(dir string) (Root, error) {
	r.Dir = path.Join(cmp.Or(r.Dir, "."), filepath.ToSlash(dir))
	if !fs.ValidPath(r.Dir) {
		return Root{}, fmt.Errorf("--path %s %w", dir, ErrOutside)
	}
	return r, nil
}

// IsFolder reports whether the root is read from disk.
func (r Root) IsFolder() bool { return r.folder != nil }

// Folder is the absolute path of a root that is read from disk.
func (r Root) Folder() string { return filepath.Join(r.folder.top, r.Dir) }

// Location returns where the root's commits are read from: the repository on this machine if there is one, and never its remote.
func (r Root) Location() string {
	if r.checkout != nil {
		return r.checkout.top
	}
	return r.URLs[0]
}

// Identity returns the root's canonical URL and folder, as REPOSITORY//DIR. It is the same for every checkout and URL of one root.
func (r Root) Identity() string {
	if r.Dir == "." {
		return giturl.Canonical(r.URLs[0])
	}
	return giturl.Canonical(r.URLs[0]) + "//" + r.Dir
}

// Name is the root folder's name. For the top folder it is the repository's name, whatever the checkout is called.
func (r Root) Name() string { return path.Base(r.Identity()) }

// label returns a file's path as the user would type it in their shell.
func (r Root) label(name string) string {
	relative, err := filepath.Rel(r.localDir, name)
	if err != nil {
		return name
	}
	return filepath.Join(r.localPath, relative)
}

// Is reports whether url names the root's repository.
func (r Root) Is(url string) bool { return sameRepository(r.URLs, url) }
