package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/reconciler/reconciler/internal/base/giturl"
)

var errSHA256 = errors.New("a repository with SHA-256 commit IDs can only be read as a folder, without --ref")

// checkout is a repository on this machine: a Git work tree, a bare repository, or a plain folder.
type checkout struct {
	top     string
	bare    bool
	objects *objectStore // nil for a plain folder
	remotes []string     // URLs, origin's first
	// sha256 is set if the repository uses SHA-256 commit IDs. go-git cannot read those, so only the files on disk are usable.
	sha256 bool
}

// findCheckout returns the repository that contains dir, which is an absolute path.
func findCheckout(dir string) (*checkout, error) {
	if isGitDir(dir) {
		return openCheckout(dir, dir)
	}
	for top := dir; ; top = filepath.Dir(top) {
		dotGit := filepath.Join(top, ".git")
		if isGitDir(dotGit) {
			return openCheckout(top, dotGit)
		}
		if linked, ok := readPathFile(dotGit, "gitdir:"); ok {
			return openCheckout(top, linked)
		}
		if top == filepath.Dir(top) {
			return &checkout{top: dir}, nil
		}
	}
}

func isGitDir(dir string) bool {
	_, noHead := os.Stat(filepath.Join(dir, "HEAD"))
	_, noObjects := os.Stat(filepath.Join(dir, "objects"))
	return noHead == nil && noObjects == nil
}

// readPathFile returns the path stored in a .git or commondir file. `git worktree` uses these files to point at the main repository.
func readPathFile(file, prefix string) (string, bool) {
	content, err := os.ReadFile(file)
	target, ok := strings.CutPrefix(string(content), prefix)
	target = strings.TrimSpace(target)
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	return target, ok && err == nil
}

// openCheckout opens a local repository. It uses go-git's storage directly, because git.Open rejects sparse and partial clones.
func openCheckout(top, gitDir string) (*checkout, error) {
	files := osfs.New(gitDir)
	common, isLinked := readPathFile(filepath.Join(gitDir, "commondir"), "")
	if isLinked {
		files = dotgit.NewRepositoryFilesystem(files, osfs.New(common))
	} else {
		common = gitDir
	}
	settings, err := readConfig(files)
	if err != nil {
		return nil, fmt.Errorf("read the git configuration of %s: %w", top, err)
	}
	return &checkout{
		top: top, bare: top == gitDir, objects: newObjects(files, common), remotes: remotesIn(settings, top),
		sha256: settings.Section("extensions").Option("objectformat") == "sha256",
	}, nil
}

// readConfig reads the raw configuration, since go-git rejects some settings that Git accepts.
func readConfig(gitDir billy.Filesystem) (*config.Config, error) {
	content, err := util.ReadFile(gitDir, "config")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	raw := config.New()
	return raw, config.NewDecoder(bytes.NewReader(content)).Decode(raw)
}

func remotesIn(raw *config.Config, top string) []string {
	var remotes []string
	for _, remote := range raw.Section("remote").Subsections {
		urls := remote.OptionAll("url")
		if len(urls) == 0 {
			continue
		}
		url := urls[0] // Git fetches from a remote's first URL
		if _, isLocal := localPath(url); isLocal && !filepath.IsAbs(url) && !strings.HasPrefix(url, "file://") {
			url = filepath.Join(top, url)
		}
		if remote.Name == "origin" {
			remotes = slices.Insert(remotes, 0, url)
		} else {
			remotes = append(remotes, url)
		}
	}
	return remotes
}

// urls returns the URLs by which applications may refer to this repository.
func (c *checkout) urls() []string {
	if c.bare {
		return []string{c.top}
	}
	return append(slices.Clone(c.remotes), c.top)
}

func (c *checkout) list(context.Context) (refs, error) { return c.refs() }

func (c *checkout) refs() (refs, error) {
	if c.objects == nil {
		return nil, fmt.Errorf("%s is not a git repository", c.top)
	}
	if c.sha256 {
		return nil, errSHA256
	}
	stored, err := storedRefs(openStorage(c.objects.dir))
	known := refs{}
	for _, ref := range stored {
		known[ref.Name()] = ref
	}
	return known, err
}

func (c *checkout) snapshot(_ context.Context, known refs, revision string) (*Snapshot, error) {
	return c.resolve(known, revision)
}

func (c *checkout) resolve(known refs, revision string) (*Snapshot, error) {
	ref, err := known.resolve(revision, c.objects.peeled)
	if err != nil {
		return nil, err
	}
	return findCommit(c.objects, giturl.Canonical(c.top), ref, revision)
}

// workTree returns the files as they are on disk.
func (c *checkout) workTree() *Snapshot {
	snapshot := Folder(c.top)
	if known, err := c.refs(); err == nil {
		if head, err := c.resolve(known, "HEAD"); err == nil {
			snapshot.Commit, snapshot.checkedOut = head.Commit, head
			snapshot.Commit.WorkTree = true
		}
	}
	return snapshot
}

// headAliases returns the revisions that are read from the files on disk instead of from a commit: HEAD and the default branch.
func (c *checkout) headAliases() []string {
	names := []string{"", "HEAD"}
	known, _ := c.refs() // a plain folder has no refs
	for _, branch := range known.defaultBranches() {
		names = append(names, branch, "refs/heads/"+branch)
	}
	return names
}
