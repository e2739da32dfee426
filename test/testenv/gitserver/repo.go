// Package gitserver makes real git repositories for tests, and serves them on
// loopback over HTTP, HTTPS and SSH. It needs the git program.
package gitserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// T is the part of testing.TB that this package needs, so that a testscript can implement it.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Repo is a bare repository and a work tree that pushes to it.
type Repo struct {
	// Dir is the work tree. It always pushes to Bare, even if the origin's URL is changed.
	Dir string
	// Bare is the repository that the servers serve.
	Bare string

	t T
}

// New returns a repository on branch main, with no commits.
func New(t T) *Repo {
	t.Helper()
	return NewIn(t, filepath.Join(t.TempDir(), "work"))
}

// NewIn is New with dir as the work tree. Files in it go into the first commit.
func NewIn(t T, dir string) *Repo {
	t.Helper()
	return create(t, dir, filepath.Join(realPath(t, t.TempDir()), "config.git"))
}

func create(t T, dir, bare string) *Repo {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755))
	r := &Repo{Dir: realPath(t, dir), Bare: bare, t: t}
	r.Git("init", "--template=", "--initial-branch=main", "--bare", r.Bare)
	r.Git("init", "--template=", "--initial-branch=main")
	r.Git("remote", "add", "origin", r.Bare)
	r.Git("remote", "set-url", "--push", "origin", r.Bare)
	return r
}

// Sibling returns a new repository that r's servers also serve, as NAME.git.
func (r *Repo) Sibling(name string) *Repo {
	r.t.Helper()
	return create(r.t, filepath.Join(r.t.TempDir(), name), filepath.Join(filepath.Dir(r.Bare), name+".git"))
}

// Pin makes path a submodule at a commit, from the next commit on. Like a
// clone without --recursive, the work tree has an empty folder for it.
func (r *Repo) Pin(path, url, commit string) {
	r.t.Helper()
	must(r.t, os.MkdirAll(filepath.Join(r.Dir, path), 0o755))
	r.Git("config", "--file", ".gitmodules", "submodule."+path+".path", path)
	r.Git("config", "--file", ".gitmodules", "submodule."+path+".url", url)
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
}

// Write changes files in the work tree. An empty string removes a file or a folder.
func (r *Repo) Write(files map[string]string) {
	r.t.Helper()
	for name, content := range files {
		file := filepath.Join(r.Dir, filepath.FromSlash(name))
		if content == "" {
			must(r.t, os.RemoveAll(file))
			continue
		}
		must(r.t, os.MkdirAll(filepath.Dir(file), 0o755))
		must(r.t, os.WriteFile(file, []byte(content), 0o644))
	}
}

// Commit writes files, commits the whole work tree, and returns the commit's ID.
// It pushes the current branch by force, so a reset before it rewrites history.
func (r *Repo) Commit(message string, files map[string]string) string {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "--all")
	r.Git("commit", "--allow-empty", "--message", message)
	r.Git("push", "--force", "origin", "HEAD")
	return r.Git("rev-parse", "HEAD")
}

// Extend adds commits that change nothing to the current branch, without pushing them. It is much faster than Commit.
func (r *Repo) Extend(commits int) {
	r.t.Helper()
	branch := r.Git("symbolic-ref", "HEAD")
	commit := fmt.Sprintf("commit %s\ncommitter gittest <gittest@example.com> now\ndata 5\nNext\n", branch)
	cmd := command("fast-import", "--quiet", "--date-format=now")
	cmd.Dir = r.Dir
	cmd.Stdin = strings.NewReader(commit + "from " + branch + "^0\n" + strings.Repeat(commit, commits-1))
	output(r.t, cmd)
}

// Git runs git in the work tree, and returns its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := command(args...)
	cmd.Dir = r.Dir
	return output(r.t, cmd)
}

// Env returns the variables that free git from the user's configuration.
func Env() []string {
	return []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		// The user's ignore and attributes files are found without any configuration.
		"XDG_CONFIG_HOME=" + os.DevNull,
		"GIT_AUTHOR_NAME=gittest", "GIT_AUTHOR_EMAIL=gittest@example.com",
		"GIT_COMMITTER_NAME=gittest", "GIT_COMMITTER_EMAIL=gittest@example.com",
	}
}

// command returns a git command without inherited variables such as GIT_DIR, which are set when a Git hook runs the tests.
func command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	cmd.Env = slices.Concat(inherited, Env())
	return cmd
}

func realPath(t T, dir string) string {
	t.Helper()
	abs, err := filepath.Abs(dir)
	must(t, err)
	resolved, err := filepath.EvalSymlinks(abs)
	must(t, err)
	return resolved
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("gittest: %v", err)
	}
}
