package source

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

// shallowCase is a repository with a large file in its history and another at its tip, a server, and a cache.
type shallowCase struct {
	*testing.T
	repo    *gitserver.Repo
	url     string
	options Options
	// first is the commit with the large file that the tip lacks.
	first string
}

const largeSize = 200_000

func largeFile() string { return randomMiB(1)[:largeSize] }

func newShallowCase(t *testing.T, serve func(*shallowCase)) *shallowCase {
	c := &shallowCase{T: t, repo: gitserver.New(t), options: Options{CacheDir: t.TempDir()}}
	c.first = c.repo.Commit("First", files{"app.yaml": "first", "old": largeFile()})
	c.repo.Commit("Second", files{"app.yaml": "second", "old": "", "large": largeFile()})
	c.repo.Commit("Third", files{"app.yaml": "third"})
	serve(c)
	c.options.Location = c.url
	return c
}

func overHTTP(c *shallowCase) { c.url = c.repo.ServeHTTP("").URL }

func overSSH(c *shallowCase) {
	server := c.repo.ServeSSH()
	c.url = server.URL
	c.options.Credentials = Credentials{SSHKeyFile: server.KeyFile}
	c.Setenv("SSH_KNOWN_HOSTS", server.KnownHosts)
}

func overHTTPAndSSH(t *testing.T, test func(*shallowCase)) {
	for name, serve := range map[string]func(*shallowCase){"HTTP": overHTTP, "SSH": overSSH} {
		t.Run(name, func(t *testing.T) { test(newShallowCase(t, serve)) })
	}
}

// read reads a revision in a new process, and checks that the clone has all its files.
func (c *shallowCase) read(revision, want string) {
	c.Helper()
	snapshot, err := openCache(c.T, c.options).Begin().Open(c.Context(), c.url, revision)
	expect(c.T, revision, content(snapshot, err), want)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(c.repo.Git("ls-tree", "-r", "--name-only", snapshot.Commit.ID), "\n") {
		_, err := snapshot.View().ReadFile(name)
		must(c.T, err)
	}
}

// expectLargeFiles checks the clone's size, as a number of large files.
func (c *shallowCase) expectLargeFiles(what string, want int64) {
	c.Helper()
	if got := size(c.T, packs(c.T, c.options.CacheDir)) / largeSize; got != want {
		c.Errorf("%s: the clone has the size of %d large files, want %d", what, got, want)
	}
}

// addCommits pushes commits that change nothing.
func (c *shallowCase) addCommits(count int) {
	c.repo.Extend(count)
	c.repo.Git("push", "--force", "origin", "HEAD")
}

func TestOnlyTheTipAndItsChangesAreFetched(t *testing.T) {
	overHTTPAndSSH(t, func(c *shallowCase) {
		c.read("main", "third")
		c.expectLargeFiles("at first", 1)

		c.repo.Commit("Fourth", files{"app.yaml": "fourth"})
		c.read("main", "fourth")

		c.repo.Git("switch", "--create", "side", "HEAD~2")
		c.repo.Commit("Side", files{"side.yaml": "side"})
		c.repo.Git("switch", "main")
		c.repo.Git("merge", "--no-edit", "side")
		c.repo.Commit("Merged", files{"app.yaml": "merged"})
		c.read("main", "merged")
		c.read("side", "second")

		c.repo.Git("tag", "--annotate", "--message=Tag", "v1", "side~")
		c.repo.Git("push", "origin", "v1")
		c.read("v1", "second")

		c.addCommits(maxIncrement)
		c.repo.Commit("Much later", files{"app.yaml": "later"})
		c.read("main", "later")

		c.repo.Git("reset", "--hard", "HEAD~5")
		c.repo.Git("push", "--force", "origin", "HEAD")
		c.read("main", "merged")

		c.repo.Git("switch", "--orphan", "unrelated")
		c.repo.Git("checkout", "main", "large")
		c.repo.Commit("Squashed", files{"app.yaml": "squashed"})
		c.repo.Git("push", "--force", "origin", "HEAD:main")
		c.repo.Git("-C", c.repo.Bare, "gc", "--prune=now")
		c.read("main", "squashed")
		c.expectLargeFiles("in the end", 1)
	})
}

func TestAFileThatOnlyTheMissingHistoryHasIsFetched(t *testing.T) {
	overHTTPAndSSH(t, func(c *shallowCase) {
		c.read("main", "third")
		c.repo.Git("checkout", c.first, "old")
		c.repo.Commit("Revert", files{"app.yaml": "reverted"})
		// With a bitmap, Git leaves out all that the history of the client's commits has.
		c.repo.Git("-C", c.repo.Bare, "repack", "-ad", "--write-bitmap-index")
		c.read("main", "reverted")
		c.expectLargeFiles("after the revert", 2)
	})
}

func TestACommitIDIsFoundInTheHistory(t *testing.T) {
	overHTTPAndSSH(t, func(c *shallowCase) {
		c.addCommits(int(recentHistory))
		recent := c.repo.Git("rev-parse", "HEAD~3")
		c.read("main", "third")
		c.read(recent, "third")
		c.expectLargeFiles("with a recent commit", 1)
		c.read(c.first, "first")
		c.read(c.repo.Git("rev-parse", "--short", fmt.Sprint("HEAD~", recentHistory+1)), "second")

		before := packs(c.T, c.options.CacheDir)
		c.read(strings.Repeat("1", 40), "error: no branch or tag leads to commit")
		c.read("1111111", "error: no branch or tag leads to commit")
		if after := packs(c.T, c.options.CacheDir); len(after) != len(before) {
			c.Errorf("the history was fetched again: %d packs, then %d", len(before), len(after))
		}
	})
}

func TestAServerMayOfferAnyCommitOverSSH(t *testing.T) {
	c := newShallowCase(t, overSSH)
	c.repo.Git("-C", c.repo.Bare, "config", "uploadpack.allowReachableSHA1InWant", "true")
	c.read(c.first, "first")
	c.expectLargeFiles("with the first commit", 1)
}

func TestARefMayMoveBetweenTheListingAndTheFetch(t *testing.T) {
	overHTTPAndSSH(t, func(c *shallowCase) {
		polled, err := openCache(c.T, c.options).repository(repoSpec{url: c.url})
		must(c.T, err)
		listed, err := polled.store.list(c.Context())
		must(c.T, err)
		c.repo.Commit("Fourth", files{"app.yaml": "fourth"})
		_, err = polled.store.list(c.Context())
		must(c.T, err)
		expect(c.T, "the listed commit", content(polled.store.snapshot(c.Context(), listed, "main")), "third")
	})
}

func TestAServerMayLackACapability(t *testing.T) {
	for capability, largeFiles := range map[string]int64{"shallow": 2, "thin-pack": 1, "ofs-delta": 1, "multi_ack_detailed": 1} {
		t.Run(capability, func(t *testing.T) {
			t.Parallel()
			c := newShallowCase(t, func(c *shallowCase) { c.url = c.repo.ServeHTTPWithout(capability).URL })
			c.read("main", "third")
			c.repo.Commit("Fourth", files{"app.yaml": "fourth"})
			c.read("main", "fourth")
			c.expectLargeFiles("after a push", largeFiles)
			c.read(c.first, "first")
			c.read(c.first[:7], "first")
		})
	}
}

func TestAFullCloneOfAnEarlierReleaseIsUsedAsItIs(t *testing.T) {
	c := newShallowCase(t, overHTTP)
	from, err := newRemote(repoSpec{url: c.url}, c.options)
	must(t, err)
	dir := newClone(t.Context(), from).entry.Path()
	must(t, os.MkdirAll(filepath.Join(dir, "refs/followed"), 0o700))
	c.repo.Git("repack", "-ad")
	must(t, os.CopyFS(filepath.Join(dir, "objects/pack"), os.DirFS(filepath.Join(c.repo.Dir, ".git/objects/pack"))))
	must(t, os.WriteFile(filepath.Join(dir, "refs/followed/f921bd05e68b03740c450e56"), []byte(c.repo.Git("rev-parse", "HEAD")+"\n"), 0o600))

	c.repo.Commit("Fourth", files{"app.yaml": "fourth"})
	c.read("main", "fourth")
	c.read(c.first[:7], "first")
	c.read("1111111", "error: no branch or tag leads to commit")
	c.expectLargeFiles("in the end", 2)
}

func TestProcessesFetchAndDeepenOneCloneTogether(t *testing.T) {
	c := newShallowCase(t, overHTTP)
	second := c.repo.Git("rev-parse", "HEAD~")
	var processes sync.WaitGroup
	for revision, want := range map[string]string{"main": "third", "HEAD": "third", c.first: "first", c.first[:8]: "first", second: "second"} {
		repos := openCache(t, c.options)
		processes.Go(func() { expect(t, revision, readRepo(t, repos, c.url, revision), want) })
	}
	processes.Wait()
}

func TestAFetchRecoversFromWhatAKillLeaves(t *testing.T) {
	for name, leave := range map[string]func(pack, ref string) error{
		"a pack without its ref":    func(_, ref string) error { return os.Remove(ref) },
		"a half-written ref":        func(_, ref string) error { return os.Truncate(ref, 0) },
		"an index without its pack": func(pack, _ string) error { return os.Rename(pack, filepath.Dir(pack)+"/tmp_pack_1") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newShallowCase(t, overHTTP)
			c.read("main", "third")
			pack := packs(t, c.options.CacheDir)[0]
			must(t, leave(pack, filepath.Join(pack, "../../..", tips.name(plumbing.Main).String())))
			c.read("main", "third")
			c.repo.Commit("Fourth", files{"app.yaml": "fourth"})
			c.read("main", "fourth")
		})
	}
}

func TestALostBaseOfAThinPackRepairsTheClone(t *testing.T) {
	c := newShallowCase(t, overHTTP)
	text := strings.Repeat(rand.Text(), 100) + largeFile()
	c.repo.Commit("Text", files{"text": text})
	c.read("main", "third")
	oldest := packs(t, c.options.CacheDir)[0]
	c.repo.Commit("Fourth", files{"app.yaml": "fourth"})
	c.read("main", "fourth")
	must(t, os.Remove(oldest))
	c.repo.Commit("Fifth", files{"app.yaml": "fifth", "text": text + "more"})
	c.read("main", "fifth")
}

func TestTheMergeBaseOfARemoteRootIsFetched(t *testing.T) {
	overHTTPAndSSH(t, func(c *shallowCase) {
		c.addCommits(int(recentHistory))
		fork := c.repo.Commit("Fork", files{"app.yaml": "fork"})
		c.repo.Git("switch", "--create", "feature")
		inner := c.repo.Commit("Inner", files{"app.yaml": "inner"})
		c.repo.Commit("Feature", files{"app.yaml": "feature"})
		c.repo.Git("switch", "main")
		c.repo.Commit("Main", files{"app.yaml": "main"})
		mergeBase := func(ref, base string) (*Snapshot, error) {
			c.options.Ref = ref
			return openCache(c.T, c.options).Begin().MergeBase(c.Context(), base)
		}
		expect(c.T, "a branch", content(mergeBase("feature", "main")), "fork")
		c.expectLargeFiles("with a recent fork", 1)
		expect(c.T, "a far ancestor", content(mergeBase("feature", fmt.Sprint("main~", recentHistory+3))), "second")
		expect(c.T, "before the first commit", content(mergeBase("feature", "main~500")), "error: there is no such ancestor")

		c.options.CacheDir = c.TempDir()
		expect(c.T, "commit IDs", content(mergeBase(inner, fmt.Sprint(fork, "~", recentHistory+2))), "second")
	})
}

func TestAnOlderCommonAncestorIsNotTakenForTheMergeBase(t *testing.T) {
	c := newShallowCase(t, overHTTP)
	c.read("main", "third")
	c.repo.Git("branch", "older")
	c.repo.Commit("Newer", files{"app.yaml": "newer"})
	c.repo.Git("branch", "feature")
	c.repo.Commit("Main", files{"app.yaml": "main"})
	c.read("main", "main")
	// The clone can reach the older commit from both sides, but the newer only through a commit that it lacks.
	c.repo.Git("switch", "feature")
	c.repo.Commit("Hidden", nil)
	merge := c.repo.Git("commit-tree", "-m", "Merge", "-p", "older", "-p", "HEAD", "HEAD^{tree}")
	c.repo.Git("push", "origin", merge+":refs/heads/feature")
	c.options.Ref = "feature"
	expect(t, "the merge base", content(openCache(t, c.options).Begin().MergeBase(t.Context(), "main")), "newer")
}
