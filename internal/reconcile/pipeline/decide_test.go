package pipeline

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/release"
	"github.com/reconciler/reconciler/internal/model/state"
)

// moment is how staging and production are, some minutes in. A stage is its images, and then maybe "degraded", "progressing" or "rolled-back".
type moment struct {
	minute              int
	staging, production string
}

func observed(t *testing.T, text string) observation {
	o := observation{isKnown: text != "unknown"}
	var items []release.Item
	for word := range strings.FieldsSeq(text) {
		switch word {
		case "progressing", "unknown":
			o.notReady = word
		case "degraded", "rolled-back":
			o.notReady, o.failure, o.rolledBack = word, word, word == "rolled-back"
		default:
			item, err := release.ParseImage(word)
			if err != nil {
				t.Fatal(err)
			}
			items = append(items, item)
		}
	}
	o.release = release.Of(items...)
	return o
}

func replay(t *testing.T, registry string, history []moment) (*state.Pipeline, *fleet.Pipeline) {
	p := &fleet.Pipeline{Stages: []fleet.Stage{{Name: "staging", Soak: 30 * time.Minute}, {Name: "production", Mode: api.ByCommit}}}
	p.Images = []fleet.PipelineImage{{Artifact: release.Artifact{Name: "shop"}, Policy: release.Policy{Pattern: regexp.MustCompile(`^[\d.]+$`)}}}
	record := &state.Pipeline{}
	for _, item := range observed(t, registry).release {
		record.Images = append(record.Images, state.WatchedImage{Newest: item})
	}
	for _, m := range history {
		advance(record, p, []observation{observed(t, m.staging), observed(t, m.production)}, time.Unix(int64(m.minute)*60, 0).UTC())
	}
	return record, p
}

const hadBefore = "this stage has had shop 1.5.0 before, or its pull request was closed; a person can promote it"

func outcome(s *state.Stage) string {
	if isDue(s) {
		return "write " + s.Offer.String()
	}
	return s.Waits
}

func TestWhatReachesProduction(t *testing.T) {
	const old, next, third = "shop:1.4.0", "shop:1.5.0", "shop:1.6.0"
	for name, c := range map[string]struct {
		history []moment
		want    string
	}{
		"the same":              {[]moment{{0, old, old}, {60, old, old}}, ""},
		"soaking":               {[]moment{{0, next, old}, {29, next, old}}, "it soaks in staging until 1970-01-01T00:30:00Z"},
		"soaked":                {[]moment{{0, next, old}, {30, next, old}}, "write shop 1.5.0"},
		"a break in the health": {[]moment{{0, next, old}, {20, next + " progressing", old}, {21, next, old}, {40, next, old}}, "it soaks in staging until 1970-01-01T00:51:00Z"},
		"a break in the render": {[]moment{{0, next, old}, {20, "unknown", old}, {21, next, old}, {40, next, old}}, "it soaks in staging until 1970-01-01T00:51:00Z"},
		"a newer release":       {[]moment{{0, next, old}, {20, third, old}, {40, third, old}}, "it soaks in staging until 1970-01-01T00:50:00Z"},
		"failed and recovered":  {[]moment{{0, next + " degraded", old}, {1, next + " degraded", old}, {2, next, old}, {99, next, old}}, "it was stopped in staging: degraded"},
		"health of the last":    {[]moment{{0, next + " degraded", old}, {1, third + " degraded", old}, {2, third, old}, {99, third, old}}, "write shop 1.6.0"},
		"rolled back, resumed":  {[]moment{{0, next + " rolled-back", old}, {1, next, old}, {99, next, old}}, "it was stopped in staging: rolled-back"},
		"reverted":              {[]moment{{0, next, next}, {1, next, old}, {99, next, old}}, hadBefore},
		"reverted in part":      {[]moment{{0, next, next}, {1, next, old + " " + next}, {99, next, old + " " + next}}, hadBefore},
		"fixed after a revert":  {[]moment{{0, next, next}, {1, third, old}, {99, third, old}}, "write shop 1.6.0"},
		"a hotfix":              {[]moment{{0, old, "shop:1.4.1"}, {99, old, "shop:1.4.1"}}, "shop 1.4.0 is older than what this stage has"},
		"half of staging":       {[]moment{{0, old + " " + next, old}, {99, old + " " + next, old}}, "staging has several versions: shop 1.4.0, shop 1.5.0"},
		"an image of its own":   {[]moment{{0, old + " mock:2", old}, {99, old + " mock:2", old}}, ""},
		"a fix of a rollback":   {[]moment{{0, next, old}, {1, third, next + " rolled-back"}, {99, third, next + " rolled-back"}}, "write shop 1.6.0"},
		"beside a failure": {
			[]moment{{0, old + " db:1", old + " db:1"}, {1, next + " db:1 rolled-back", old + " db:1"}, {2, next + " db:2", old + " db:1"}, {99, next + " db:2", old + " db:1"}},
			"it was stopped in staging: rolled-back",
		},
		"out of range": {[]moment{{0, "shop:debug", old}, {99, "shop:debug", old}}, "shop debug does not fit the Pipeline's semver or tagPattern"},
		"beside a rollback": {
			[]moment{{0, next + " db:1", old + " db:1"}, {1, next + " db:2", next + " db:1"}, {99, next + " db:2", next + " db:1 rolled-back"}},
			"this stage is rolled back, and a commit would end that",
		},
	} {
		if record, _ := replay(t, "", c.history); outcome(record.Stage("production")) != c.want {
			t.Errorf("%s: got %q, want %q", name, outcome(record.Stage("production")), c.want)
		}
	}
}

func TestWhatReachesStaging(t *testing.T) {
	for name, c := range map[string]struct {
		registry string
		history  []moment
		want     string
	}{
		"a new tag":          {"shop:1.5.0", []moment{{0, "shop:1.4.0", ""}}, "write shop 1.5.0"},
		"a deleted tag":      {"shop:1.3.0", []moment{{0, "shop:1.4.0", ""}}, ""},
		"unknown":            {"shop:1.5.0", []moment{{0, "unknown", ""}}, ""},
		"a revert":           {"shop:1.5.0", []moment{{0, "shop:1.5.0", ""}, {1, "shop:1.4.0", ""}}, hadBefore},
		"beside a revert":    {"shop:1.5.0 db:2.0.0", []moment{{0, "shop:1.5.0 db:1.0.0", ""}, {1, "shop:1.4.0 db:1.0.0", ""}}, "write db 2.0.0"},
		"an image not there": {"db:2.0.0", []moment{{0, "shop:1.4.0", ""}}, ""},
	} {
		if record, _ := replay(t, c.registry, c.history); outcome(record.Stage("staging")) != c.want {
			t.Errorf("%s: got %q, want %q", name, outcome(record.Stage("staging")), c.want)
		}
	}
}

func TestAHotfixWithdrawsAnOlderPullRequest(t *testing.T) {
	record, p := replay(t, "", []moment{{0, "shop:1.5.0", "shop:1.5.1"}})
	record.Stages[1].Proposed = &state.Promotion{Release: observed(t, "shop:1.5.0").release}
	if !isWithdrawn(&record.Stages[1], &record.Stages[0], p) {
		t.Error("it stays open")
	}
}

func TestAPullRequestIsWithdrawnWithItsRelease(t *testing.T) {
	const old, proposed = "shop:abc", "shop:def"
	for staging, want := range map[string]bool{proposed: false, "shop:123": false, "shop:123 rolled-back": false, old: true, proposed + " rolled-back": true} {
		record, p := replay(t, "", []moment{{0, old, old}, {1, proposed, old}, {2, staging, old}})
		record.Stages[1].Proposed = &state.Promotion{Release: observed(t, proposed).release}
		if got := isWithdrawn(&record.Stages[1], &record.Stages[0], p); got != want {
			t.Errorf("with %s in staging: got %t", staging, got)
		}
	}
}

func TestAPullRequestGetsTimeToBeCalledMerged(t *testing.T) {
	const old, next = "shop:1.4.0", "shop:1.5.0"
	for _, c := range []struct {
		production string
		after      time.Duration
		want       bool
	}{{next, time.Second, true}, {next, mergeGrace, false}, {"shop:1.6.0", time.Second, false}} {
		record, _ := replay(t, "", []moment{{0, next, old}, {60, next, c.production}})
		production := &record.Stages[1]
		production.Proposed = &state.Promotion{Release: observed(t, next).release}
		if got := mayBeMerging(production, time.Unix(60*60, 0).Add(c.after)); got != c.want {
			t.Errorf("%s after production got %s: got %t", c.after, c.production, got)
		}
	}
}
