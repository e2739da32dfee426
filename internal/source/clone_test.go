package source

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

func fetches(server *gitserver.Server) int {
	return len(slices.DeleteFunc(server.Requests(), func(r gitserver.Request) bool { return !r.Fetch }))
}

func packs(t *testing.T, cache string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(cache, "git", "*", "objects", "pack", "*.pack"))
	must(t, err)
	return found
}

func size(t *testing.T, names []string) (total int64) {
	t.Helper()
	for _, name := range names {
		info, err := os.Stat(name)
		must(t, err)
		total += info.Size()
	}
	return total
}

func TestOneIncrementalCloneServesAllApplications(t *testing.T) {
	var noise strings.Builder
	for range 4000 {
		noise.WriteString(rand.Text())
	}
	repo := gitserver.New(t)
	repo.Commit("First", files{"app.yaml": "first", "large": noise.String()})
	server := repo.ServeHTTP("")
	options := Options{CacheDir: t.TempDir()}

	session := openCache(t, options).Begin()
	var applications sync.WaitGroup
	for i := range 20 {
		url, revision := server.URL+[]string{"", "/"}[i%2], []string{"", "HEAD", "main"}[i%3]
		applications.Go(func() { expect(t, url, content(session.Open(t.Context(), url, revision)), "first") })
	}
	applications.Wait()
	if fetches(server) != 1 || len(server.Requests()) != 2 {
		t.Errorf("got %+v, want one listing and one fetch", server.Requests())
	}

	expect(t, "a later process", readRepo(t, openCache(t, options), server.URL, ""), "first")
	if fetches(server) != 1 {
		t.Error("a cached commit was fetched again")
	}

	before := size(t, packs(t, options.CacheDir))
	repo.Commit("Second", files{"app.yaml": "second"})
	expect(t, "after a push", readRepo(t, openCache(t, options), server.URL, ""), "second")
	if added := size(t, packs(t, options.CacheDir)) - before; added <= 0 || added > before/10 {
		t.Errorf("a small commit added %d bytes to a clone of %d", added, before)
	}
}

func TestG2AForcePushDropsTheCommitLastRead(t *testing.T) {
	repo := gitserver.New(t)
	repo.Commit("Base", files{"app.yaml": "base"})
	repo.Commit("Dropped", files{"app.yaml": "dropped", "extra.yaml": "extra"})
	options := Options{Location: repo.ServeHTTP("").URL, CacheDir: t.TempDir()}
	old, err := openCache(t, options).Begin().Root(t.Context())
	must(t, err)

	repo.Git("reset", "--hard", "HEAD~")
	repo.Commit("Rewritten", files{"app.yaml": "rewritten"})
	repo.Git("-C", repo.Bare, "gc", "--prune=now")
	tip, err := openCache(t, options).Begin().Root(t.Context())
	must(t, err)
	expect(t, "the new tip", content(tip, nil), "rewritten")
	expect(t, "the old snapshot", content(old, nil), "dropped")
	if tip.View().Is("extra.yaml", File) {
		t.Error("the new tip has a file of the dropped commit")
	}
}

func TestABranchMayTakeThePlaceOfAFolderOfBranches(t *testing.T) {
	repo := gitserver.New(t)
	repo.Commit("Base", nil)
	url := repo.ServeHTTP("").URL
	byName, byID := Options{CacheDir: t.TempDir()}, Options{CacheDir: t.TempDir()}
	for _, branch := range []string{"release", "release/1", "release"} {
		repo.Git("switch", "--create", branch)
		id := repo.Commit("Branch", files{"app.yaml": branch})
		expect(t, branch, readRepo(t, openCache(t, byName), url, branch), branch)
		expect(t, "the commit of "+branch, readRepo(t, openCache(t, byID), url, id), branch)
		repo.Git("switch", "--detach")
		repo.Git("branch", "--delete", "--force", branch)
		repo.Git("push", "--delete", "origin", branch)
	}
}

func TestADamagedCacheIsFetchedAgain(t *testing.T) {
	repo := gitserver.New(t)
	repo.Commit("First", files{"app.yaml": "first"})
	url := repo.ServeHTTP("").URL
	for name, damage := range map[string]func(pack string) error{
		"lost pack":  os.Remove,
		"lost index": func(pack string) error { return os.Remove(strings.TrimSuffix(pack, "pack") + "idx") },
		"empty pack": func(pack string) error {
			must(t, os.Remove(pack))
			return os.WriteFile(pack, nil, 0o600)
		},
	} {
		options := Options{Location: url, CacheDir: t.TempDir()}
		old, err := openCache(t, options).Begin().Root(t.Context())
		must(t, err)
		must(t, damage(packs(t, options.CacheDir)[0]))
		if view := old.View(); !view.Is("app.yaml", File) && len(view.ReadErrors()) == 0 {
			t.Errorf("%s reads as a removed file", name)
		}
		expect(t, name, readRoot(t, openCache(t, options)), "first")
	}
}

func TestReadingALostCommitDoesNotEmptyTheNewClone(t *testing.T) {
	repo := gitserver.New(t)
	repo.Commit("First", files{"app.yaml": "first"})
	options := Options{Location: repo.ServeHTTP("").URL, CacheDir: t.TempDir()}
	repos := openCache(t, options)
	old, err := repos.Begin().Root(t.Context())
	must(t, err)
	must(t, os.RemoveAll(options.CacheDir))
	repo.Commit("Second", files{"app.yaml": "second"})
	repos.Reset()
	expect(t, "afresh", readRoot(t, repos), "second")
	if _, err := old.View().ReadFile("app.yaml"); !errors.Is(err, ErrUnreadable) {
		t.Fatalf("reading the lost commit gave %v", err)
	}
	if marks, _ := filepath.Glob(filepath.Join(options.CacheDir, "*", "*", "damaged")); len(marks) > 0 {
		t.Errorf("the new clone is marked as damaged: %v", marks)
	}
}

func TestFailuresNameTheRepositoryAndTheCause(t *testing.T) {
	repo := gitserver.New(t)
	repo.Commit("First", files{"app.yaml": "first"})
	server, stopped := repo.ServeHTTP(""), repo.ServeHTTP("")
	cache := t.TempDir()
	expect(t, "before the outage", readRoot(t, openCache(t, Options{Location: stopped.URL, CacheDir: cache})), "first")
	stopped.Stop()
	for _, c := range []struct{ url, cache, cause string }{
		{stopped.URL, cache, "connection refused"},
		{strings.Replace(server.URL, "config", "missing", 1), cache, "repository not found"},
		{server.URL, filepath.Join(repo.Dir, "app.yaml"), "--cache-dir"},
	} {
		got := readRoot(t, openCache(t, Options{Location: c.url, CacheDir: c.cache}))
		expect(t, "the cause", got, "error: "+c.cause)
		expect(t, "the repository", got, fmt.Sprintf("error: read %s: ", c.url))
	}
}

func TestCorruptionBehindAReadableCommitIsFixedByTheNextSession(t *testing.T) {
	repo := gitserver.New(t)
	repo.Commit("First", files{"app.yaml": "first"})
	options := Options{Location: repo.ServeHTTP("").URL, CacheDir: t.TempDir()}
	expect(t, "at first", readRoot(t, openCache(t, options)), "first")
	pack := packs(t, options.CacheDir)[0]
	content, err := os.ReadFile(pack)
	must(t, err)
	clear(content[len(content)-30:]) // the checksum, and the end of the last object
	must(t, errors.Join(os.Remove(pack), os.WriteFile(pack, content, 0o600)))
	repos := openCache(t, options)
	expect(t, "the reading that finds it", readRoot(t, repos), "error: git's objects")
	repos.Reset()
	expect(t, "the next", readRoot(t, repos), "first")
}
