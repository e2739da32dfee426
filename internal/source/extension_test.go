package source

import (
	"testing"

	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

func TestAListingByExtensionIgnoresOtherEntries(t *testing.T) {
	repo := gitserver.New(t)
	view := bothWays(t, repo, files{"apps/a.cue": "a", "apps/one/b.cue": "b", "apps/c.yaml": "c"})["git"].View()
	entries, err := view.ReadDirExt("apps", ".cue")
	must(t, err)
	if len(entries) != 1 || entries[0].Name != "a.cue" {
		t.Errorf("got %v", entries)
	}
	for way, snapshot := range bothWays(t, repo, files{"apps/two/b.cue": "b", "apps/c.yaml": ""}) {
		if !view.Inputs().ValidIn(snapshot) {
			t.Errorf("%s: other entries changed the listing", way)
		}
	}
	for way, snapshot := range bothWays(t, repo, files{"apps/d.cue": "d"}) {
		if view.Inputs().ValidIn(snapshot) {
			t.Errorf("%s: a new entry left the listing unchanged", way)
		}
	}
}
