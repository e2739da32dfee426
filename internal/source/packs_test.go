package source

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconciler/reconciler/internal/source/gitpack"
	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

func TestPacksDoNotPileUp(t *testing.T) {
	repo := gitserver.New(t)
	server, cache := repo.ServeHTTP(""), t.TempDir()
	repos := openCache(t, Options{CacheDir: cache})
	const commits = gitpack.MaxSmallPacks + 5
	var ids []string
	for i := range commits {
		ids = append(ids, repo.Commit("Next", files{"app.yaml": fmt.Sprint(i)}))
		repos.Reset()
		expect(t, "the tip", readRepo(t, repos, server.URL, ""), fmt.Sprint(i))
	}
	expect(t, "the first commit", readRepo(t, openCache(t, Options{CacheDir: cache}), server.URL, ids[0]), "0")
	if got := len(packs(t, cache)); got != 5 || fetches(server) != commits {
		t.Errorf("%d packs after %d fetches", got, fetches(server))
	}
}

func TestAPackPastTheLimitIsNotKept(t *testing.T) {
	repo := gitserver.New(t)
	repo.Commit("First", files{"app.yaml": "first"})
	repo.Git("repack", "-ad")
	made, err := filepath.Glob(repo.Dir + "/.git/objects/pack/*.pack")
	must(t, err)
	for limit, want := range map[int64]int{size(t, made): 1, size(t, made) - 2: 0} {
		pack, err := os.ReadFile(made[0])
		must(t, err)
		dir := t.TempDir()
		rules := gitpack.Rules{MaxObjectSize: gitpack.MaxObjectSize, Meter: func(r io.Reader) io.Reader { return r }}
		err = storePack(newCloneObjects(dir).packs, strings.NewReader(string(pack)), rules, limit)
		kept, _ := filepath.Glob(dir + "/objects/pack/*.pack")
		if refused := strings.Contains(fmt.Sprint(err), "larger than the limit"); len(kept) != want || refused != (want == 0) {
			t.Errorf("with a limit of %d: kept %v, and got %v", limit, kept, err)
		}
	}
}
