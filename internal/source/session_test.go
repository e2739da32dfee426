package source

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

// editedCheckout has a branch, a tag, and an edit that is not committed.
func editedCheckout(t *testing.T) (*gitserver.Repo, *gitserver.Server) {
	t.Helper()
	repo := gitserver.New(t)
	repo.Commit("First", files{"app.yaml": "released", "sub/app.yaml": "sub"})
	repo.Git("tag", "v1")
	repo.Git("push", "--tags", "origin", "HEAD:refs/heads/stable")
	repo.Commit("Second", files{"app.yaml": "pushed"})
	repo.Git("switch", "--create", "pull-request")
	repo.Write(files{"app.yaml": "edited"})
	server := repo.ServeHTTP("")
	repo.Git("remote", "set-url", "origin", server.URL)
	return repo, server
}

func TestACheckoutStandsForItsRemotesAtTheirTip(t *testing.T) {
	repo, server := editedCheckout(t)
	upstream := otherHost(server.URL)
	repo.Git("remote", "add", "upstream", upstream)
	repos := openCache(t, Options{Location: filepath.Join(repo.Dir, "sub")})
	for _, url := range []string{server.URL, server.URL + "/", upstream, "git@127.0.0.1:config"} {
		for _, revision := range []string{"", "HEAD", "main", "refs/heads/main"} {
			expect(t, url+" at "+revision, readRepo(t, repos, url, revision), "edited")
		}
	}
	if len(server.Requests()) > 0 {
		t.Error("the server was asked for what the work tree has")
	}
	for revision, want := range map[string]string{"stable": "released", "v1": "released", repo.Git("rev-parse", "HEAD"): "pushed"} {
		expect(t, revision, readRepo(t, repos, server.URL, revision), want)
	}
}

func TestApplicationsOnTheRootsBranchReadTheRootsCommit(t *testing.T) {
	repo, server := editedCheckout(t)
	repo.Git("commit", "--all", "--message", "Not pushed")
	repo.Git("branch", "--force", "main", "v1")
	for _, c := range []struct{ ref, revision, want string }{
		{"main", "main", "released"},
		{"main", "", "released"},
		{"refs/heads/main", "HEAD", "released"},
		{"HEAD", "main", "edited"},
		{"pull-request", "pull-request", "edited"},
		{"pull-request", "refs/heads/pull-request", "edited"},
		{"pull-request", "main", "pushed"},
		{"v1", "HEAD", "pushed"},
	} {
		repos := openCache(t, Options{Location: repo.Dir, Ref: c.ref})
		expect(t, c.revision+" under --ref "+c.ref, readRepo(t, repos, server.URL, c.revision), c.want)
	}
}

func TestTheDefaultBranchIsOriginsOwn(t *testing.T) {
	repo, server := editedCheckout(t)
	repo.Git("remote", "set-head", "origin", "stable")
	repos := openCache(t, Options{Location: repo.Dir})
	expect(t, "stable", readRepo(t, repos, server.URL, "stable"), "edited")
	expect(t, "main", readRepo(t, repos, server.URL, "main"), "pushed")
}

func TestACheckoutStandsForNoOtherServerOnItsHost(t *testing.T) {
	repo, server := editedCheckout(t)
	other := privateRepo(t).ServeHTTP("")
	for name, options := range map[string]Options{
		"root":   {Location: repo.Dir},
		"--repo": {Checkouts: map[string]string{server.URL: repo.Dir}},
	} {
		expect(t, name, readRepo(t, openCache(t, options), other.URL, ""), "private")
	}
}

func TestRepoFlagReadsALocalFolderInstead(t *testing.T) {
	repo, server := editedCheckout(t)
	plain := t.TempDir()
	repo.Git("--work-tree", plain, "restore", "--source", "v1", ".")
	unrelated, sub := otherHost(server.URL), filepath.Join(repo.Dir, "sub")
	for _, c := range []struct{ name, url, dir, revision, want string }{
		{"tip", unrelated, repo.Dir, "main", "edited"},
		{"tag", unrelated, repo.Dir, "v1", "released"},
		{"remote branch", unrelated, repo.Dir, "stable", "released"},
		{"unknown branch", unrelated, repo.Dir, "missing", "error: no branch"},
		{"bare", unrelated, repo.Bare, "", "pushed"},
		{"plain folder", unrelated, plain, "any", "released"},
		{"folder in its own checkout", server.URL, sub, "", "edited"},
		{"folder in another's checkout", unrelated, sub, "any", "sub"},
	} {
		repos := openCache(t, Options{Checkouts: map[string]string{c.url + "/": c.dir}})
		expect(t, c.name, readRepo(t, repos, c.url, c.revision), c.want)
	}
	if len(server.Requests()) > 0 {
		t.Error("the server was asked")
	}
}

func TestLocalPathsThatAreRefused(t *testing.T) {
	repo, server := editedCheckout(t)
	remote, local := openCache(t, Options{Location: server.URL}), openCache(t, Options{})
	expect(t, "a path, from a remote root", readRepo(t, remote, repo.Bare, ""), "error: a remote root may not read")
	expect(t, "file://, from a remote root", readRepo(t, remote, "file://"+repo.Bare, ""), "error: a remote root may not read")
	expect(t, "a subfolder", readRepo(t, local, filepath.Join(repo.Dir, "sub"), ""), "error: put the folder in path")
	expect(t, "a plain folder", readRepo(t, local, t.TempDir(), ""), "error: is not a git repository")
}

func TestASessionSeesOneMoment(t *testing.T) {
	repo := privateRepo(t)
	repos := openCache(t, Options{Location: repo.ServeHTTP("").URL, Poll: time.Hour})
	url, session := repos.Root().URLs[0], repos.Begin()
	expect(t, "the root", content(session.Root(t.Context())), "private")

	repo.Commit("Second", files{"app.yaml": "second"})
	repos.Refresh(url)
	awaitChange(t, repos)
	expect(t, "HEAD", content(session.Open(t.Context(), url, "HEAD")), "private")
	pending, err := session.revision(repoSpec{url: url}, "main")
	must(t, err)
	expect(t, "main", content(pending.await(t.Context())), "private")

	// The poller was not tracking main, so only End can tell that the session is stale.
	session.End()
	awaitContent(t, repos, "second", func() string { return readRepo(t, repos, url, "main") })
}
