package lostfiles_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

func TestAMisnamedFileIsReportedUntilItIsMendedOrRemoved(t *testing.T) {
	for seed := range uint64(10) {
		random, folder := rand.New(rand.NewPCG(seed, 0)), syncs{t: t}
		// endings holds the ending of each object's file. An object that has no file is absent.
		endings := map[string]string{}
		for step := range 20 {
			for _, name := range []string{"a", "b", "c", "d"} {
				switch choice := []string{".yaml", ".yaml.txt", ".bak", "remove", "", "", ""}[random.IntN(7)]; {
				case endings[name] == "":
					endings[name] = ".yaml"
				case choice == "remove":
					delete(endings, name)
				case choice != "":
					endings[name] = choice
				}
			}
			files := map[string]string{}
			var misnamed []string
			var want []footprint.Loss
			for _, name := range slices.Sorted(maps.Keys(endings)) {
				files[name+endings[name]] = name
				if endings[name] != ".yaml" {
					misnamed = append(misnamed, name)
					want = append(want, footprint.Loss{From: "app/" + name + ".yaml", To: "app/" + name + endings[name]})
				}
			}
			// A removed file may follow, since a misnamed one could have taken in its object.
			got := folder.next(files, misnamed...)
			if len(got) < len(want) || !slices.Equal(got[:len(want)], want) || (len(want) == 0 && len(got) > 0) {
				t.Fatalf("seed %d, step %d, with %v: the losses are %v, want %v", seed, step, files, got, want)
			}
		}
	}
}

func TestEachCopyOfAVanishedFileKeepsTheHold(t *testing.T) {
	for _, left := range []string{"a.bak", "a.yaml.txt", "notes"} {
		folder := syncs{t: t}
		folder.next(map[string]string{"a.yaml": "a", "b.yaml": "b"})
		folder.next(map[string]string{"a.bak": "a", "a.yaml.txt": "a", "notes": "a # edited", "b.yaml": "b"}, "a")
		got := folder.next(map[string]string{left: "a # edited", "b.yaml": "b"}, "a")
		if want := fmt.Sprintf(`["app/a.yaml" seems renamed to %q, which is not read]`, "app/"+left); fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

type files = map[string]string

// story has the states of a repository, which are synced in turn. Only the first has the file a.yaml.
type story struct {
	name   string
	states []files
	// want is where the file is found. guess is where it is found only if there is no history.
	want, guess string
}

// check tells the story with and without history. Every state also has the files of rest.
func (c story) check(t *testing.T, folder syncs, a string, rest files) {
	t.Helper()
	c.states[0]["a.yaml"] = a
	for _, repo := range []*gitserver.Repo{gitserver.New(t), nil} {
		folder.t, folder.repo, folder.before = t, repo, footprint.Footprint{}
		var losses []footprint.Loss
		// The last state is synced twice, since a hold must last.
		for _, state := range append(c.states, c.states[len(c.states)-1]) {
			maps.Copy(state, rest)
			losses = folder.next(state, "a")
		}
		var got footprint.Loss
		if len(losses) > 0 {
			got = losses[0]
		}
		want := c.want
		if repo == nil {
			want = cmp.Or(c.want, c.guess)
		}
		if got.To != want || len(losses) > 1 || (got.Unsure && repo != nil) || (!got.Unsure && got.To != c.want) {
			t.Errorf("%s, with history %t: the losses are %v, want %q", c.name, repo != nil, losses, want)
		}
	}
}

func TestWhereAManifestHasGone(t *testing.T) {
	const workflow = "{ name: ci, on: push, jobs: {} }"
	for _, c := range []story{
		{name: "onto an old copy", states: []files{{"a.yaml.bak": "older"}, {"a.yaml.bak": "a"}}, want: "app/a.yaml.bak"},
		{name: "onto an old copy, edited", states: []files{{"a.yaml.bak": "older"}, {"a.yaml.bak": "a # edited"}}, want: "app/a.yaml.bak"},
		{name: "onto any unread file", states: []files{{"off": "older"}, {"off": "a"}, {"off": "a # edited"}}, want: "app/off"},
		{name: "into a subfolder, edited", states: []files{{}, {"sub/a.yaml": "a # edited"}}, want: "app/sub/a.yaml"},
		{name: "into a subfolder, renamed and edited", states: []files{{}, {"sub/other.txt": "a # edited"}}, want: "app/sub/other.txt"},
		{name: "into a subfolder, with its object renamed", states: []files{{}, {"sub/new-a.yaml": "new-a"}}, want: "app/sub/new-a.yaml"},
		{name: "into a subfolder, then edited", states: []files{{}, {"sub/off": "a"}, {"sub/off": "edited"}, {"moved/off": "again"}}, want: "app/moved/off"},
		{name: "to another application", states: []files{{}, {"../other/a.yaml.txt": "a # edited"}}, want: "other/a.yaml.txt"},
		{name: "to another application, with a typo", states: []files{{}, {"../other/a.yaml.txt": "{ knd: ConfigMap, metadata: {name: a} }"}}, want: "other/a.yaml.txt"},
		{name: "to another application, with a prefix", states: []files{{}, {"../other/sub/app-a.yaml": "a"}}, want: "other/sub/app-a.yaml"},
		{name: "to another application, renamed and edited", states: []files{{}, {"../other/sub/z.txt": "a # edited"}}, want: "other/sub/z.txt"},
		{name: "to another application, as a template", states: []files{{}, {"../other/sub/z.yaml": "{{ .Release.Name }}"}}, want: "other/sub/z.yaml"},
		{name: "to another application, later", states: []files{{}, {"a.txt": "a"}, {"../other/a.txt": "edited"}}, want: "other/a.txt"},
		{name: "removed, beside an old copy", states: []files{{"a.yaml.example": "a"}, {"a.yaml.example": "a"}}},
		{name: "removed, and the notes say so", states: []files{{"notes": "a"}, {"notes": "a is gone"}}},
		{name: "removed, above other files", states: []files{{"ci/test.yaml": workflow, "old/z.yaml": "z"}, {"ci/test.yaml": workflow, "old/z.yaml": "z"}}},
		{name: "removed, with a page on it", states: []files{{"docs/a.md": "a # a guide"}, {"docs/a.md": "a # a guide"}}, guess: "app/docs/a.md"},
		{name: "removed, with a namesake elsewhere", states: []files{{"../other/a.yaml.txt": "z"}, {"../other/a.yaml.txt": "z"}}, guess: "other/a.yaml.txt"},
		{name: "to where it is read", states: []files{{}, {"../other/a.yaml": "a"}}},
		{name: "outside every source", states: []files{{}, {"../attic/a.yaml": "a"}}},
		{name: "to where nothing is read", states: []files{{}, {"a.txt": "a"}, {"../attic/a.txt": "a"}}},
	} {
		c.check(t, syncs{}, "a", files{"b.yaml": "b"})
	}
}

func TestWhereAFileOfSettingsHasGone(t *testing.T) {
	const workflow = "{ name: ci, on: push, jobs: {} }"
	for _, format := range []struct {
		text          string
		takesSettings bool
	}{
		{text: "{ region: %s, size: 1 }"},
		{text: "{ metadata: {region: %s}, extra: [{apiVersion: v1, kind: Secret}] }"},
		{text: "{ apiVersion: v1, kind: Cluster, metadata: {region: %s} }", takesSettings: true},
	} {
		original, edited := fmt.Sprintf(format.text, "eu"), fmt.Sprintf(format.text, "emea")
		for _, c := range []story{
			{name: "into a subfolder, renamed and edited", states: []files{{}, {"sub/z.txt": edited}}, want: "app/sub/z.txt"},
			{name: "to another application, misnamed and edited", states: []files{{}, {"../other/a.yaml.txt": edited}}, want: "other/a.yaml.txt"},
			{name: "removed, above other files", states: []files{{"ci/test.yaml": workflow}, {"ci/test.yaml": workflow}}, guess: "app/ci/test.yaml"},
			{name: "outside every source", states: []files{{}, {"../ap/a.yaml": original}}, want: "ap/a.yaml"},
			{name: "outside every source, then edited", states: []files{{}, {"../x/y/a.yaml": original}, {"../x/y/a.yaml": edited}}, want: "x/y/a.yaml"},
			{name: "outside every source, renamed", states: []files{{}, {"../x/z.yaml": original}}, want: "x/z.yaml"},
			{name: "outside every source, edited", states: []files{{}, {"../x/a.yaml": edited}}, want: "x/a.yaml"},
			{name: "outside, edited, then renamed", states: []files{{}, {"../x/a.yaml": original}, {"../x/z.yaml": edited}}, want: "x/z.yaml"},
			{name: "outside, among its like", states: []files{{}, {"../x/a.yaml": edited, "../y/a.yaml": original}}, want: "y/a.yaml"},
			{name: "outside, edited, with the other ending", states: []files{{}, {"../x/a.yml": edited}}, want: "x/a.yml"},
			{name: "outside, onto an older file", states: []files{{"../x/z.yaml": workflow}, {"../x/z.yaml": original}}, want: "x/z.yaml"},
			{name: "to a hidden folder", states: []files{{}, {"../.old/z.yaml": original}}, want: ".old/z.yaml"},
			{name: "to a hidden folder, edited", states: []files{{}, {"../.old/a.yaml": edited}}, want: ".old/a.yaml"},
			{name: "below another application", states: []files{{}, {"../other/sub/a.yaml": original}}, want: "other/sub/a.yaml"},
			{name: "below another application, edited", states: []files{{}, {"../other/sub/a.yaml": edited}}, want: "other/sub/a.yaml"},
			{name: "to the archive", states: []files{{}, {"../archive/app/a.yaml": original}}},
			{name: "removed, and another root has a copy", states: []files{{"../x/a.yaml": original}, {"../x/a.yaml": original}}, guess: "x/a.yaml"},
			{name: "removed, and another root has its name", states: []files{{"../x/a.yaml": edited}, {"../x/a.yaml": edited}}, guess: "x/a.yaml"},
			{name: "removed, and another root gets other fields", states: []files{{}, {"../x/z.yaml": workflow}}},
			{name: "removed, above a page on it", states: []files{{"docs/z.md": edited}, {"docs/z.md": edited}}},
			{name: "removed, above an example", states: []files{{"sub/z.yaml": edited}, {"sub/z.yaml": edited}}, guess: "app/sub/z.yaml"},
		} {
			c.name = format.text + " " + c.name
			c.check(t, syncs{takesSettings: format.takesSettings}, original, files{"b.yaml": fmt.Sprintf(format.text, "us")})
		}
	}
}

func TestAFileOfSettingsIsFoundIfNoOtherIsLikeIt(t *testing.T) {
	for _, c := range []struct {
		takesSettings bool
		rest          files
	}{
		{takesSettings: true},
		{takesSettings: true, rest: files{"b.yaml": "{ unrelated: true }"}},
		{rest: files{"b.yaml": "{ unrelated: true }"}},
	} {
		for _, to := range []string{"sub/z.yaml", "sub/z.txt"} {
			moved := story{name: fmt.Sprint(c, " to ", to), states: []files{{}, {to: "{ region: emea, x: 1, y: 2 }"}}, want: "app/" + to}
			moved.check(t, syncs{takesSettings: c.takesSettings}, "{ region: eu, x: 1, y: 2 }", c.rest)
		}
	}
}

// Without history, such a move looks like a removal.
func TestHistoryFindsAFileOfSettingsThatIsMovedOutsideRenamedAndEdited(t *testing.T) {
	for _, to := range []string{"x/z.yaml", "x/y/z.txt", "other/sub/z.yaml"} {
		folder := syncs{t: t, repo: gitserver.New(t), takesSettings: true}
		folder.next(files{"a.yaml": "{ region: eu, size: 1 }"})
		got := folder.next(files{"../" + to: "{ region: emea, size: 2 }"}, "made-from-a")
		if len(got) != 1 || got[0].To != to {
			t.Errorf("the losses are %v, want one to %s", got, to)
		}
	}
}
