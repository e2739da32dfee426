package cuepkg

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/render/manifest"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/test/testenv/tools"
)

type tree = map[string]string

const (
	configMap = `out: {apiVersion: "v1", kind: "ConfigMap", metadata: name: "a", data: value: %s}` + "\n"
	useBase   = "package app\nimport \"example.com/m/base\"\n"
)

// twoApps is a module in which two packages import one base, which imports another package.
func twoApps() tree {
	return tree{
		"cue.mod/module.cue": `module: "example.com/m", language: version: "v0.12.0"`,
		"deep/deep.cue":      "package deep\nvalue: \"deep\"",
		"base/base.cue":      "package base\nimport \"example.com/m/deep\"\nvalue: *deep.value | string",
		"apps/a/app.cue":     useBase + fmt.Sprintf(configMap, `"a-" + base.value`),
		"apps/b/app.cue":     useBase + fmt.Sprintf(configMap, `"b-" + base.value`),
	}
}

func TestAnEarlierPackageNeverChangesAResult(t *testing.T) {
	tools.Require(t, "cue")
	t.Setenv("CUE_REGISTRY", "none")
	const embedding = "@extern(embed)\npackage base\nall: _ @embed(glob=\"*.txt\", type=text)\nvalue: all[\"v.txt\"]"
	const tagged = "@if(prod)\npackage base\nvalue: \"tagged\""
	for name, c := range map[string]struct {
		// before is added for both packages, and between for the second alone. An empty text removes a file.
		before, between tree
		tags            []string
		// want is the second package's value, or "" for an error.
		want   string
		shared bool
	}{
		"nothing":              {want: "b-deep", shared: true},
		"another folder":       {between: tree{"apps/c/app.cue": "package app", "base/notes.yaml": "a: b"}, want: "b-deep", shared: true},
		"the import":           {between: tree{"base/base.cue": "package base\nvalue: \"new\""}, want: "b-new"},
		"the import's import":  {between: tree{"deep/deep.cue": "package deep\nvalue: \"new\""}, want: "b-new"},
		"a new file":           {between: tree{"base/more.cue": "package base\nvalue: \"new\""}, want: "b-new"},
		"a new file above":     {between: tree{"top.cue": "package base\nvalue: \"new\""}, want: "b-new"},
		"a lost file":          {before: tree{"base/more.cue": "package base\nvalue: \"old\""}, between: tree{"base/more.cue": ""}, want: "b-deep"},
		"a lost import":        {between: tree{"deep/deep.cue": ""}},
		"the module's path":    {between: tree{"cue.mod/module.cue": `module: "example.com/n", language: version: "v0.12.0"`}},
		"an invalid module":    {between: tree{"cue.mod/module.cue": `module: 1`}},
		"a nested module":      {between: tree{"base/cue.mod/module.cue": `module: "example.com/n", language: version: "v0.12.0"`}},
		"a tag":                {before: tree{"base/prod.cue": tagged, "apps/b/prod.cue": "@if(prod)\npackage app"}, tags: []string{"prod"}, want: "b-tagged"},
		"a tag of the import":  {before: tree{"base/prod.cue": tagged}, tags: []string{"prod"}, want: "b-tagged"},
		"a tag's value":        {before: tree{"apps/b/app.cue": useBase + "v: string @tag(v)\n" + fmt.Sprintf(configMap, "v + base.value")}, tags: []string{"v=t-"}, want: "t-deep", shared: true},
		"an embedded file":     {before: tree{"base/base.cue": embedding, "base/v.txt": "old"}, between: tree{"base/v.txt": "new"}, want: "b-new"},
		"a conflict before":    {before: tree{"apps/a/more.cue": useBase + "x: base & {value: 1}"}, want: "b-deep", shared: true},
		"a refinement before":  {before: tree{"apps/a/more.cue": useBase + "x: base & {value: \"secret\"}"}, want: "b-deep", shared: true},
		"a broken reference":   {before: tree{"base/more.cue": "package base\nx: missing"}},
		"a syntax error":       {before: tree{"base/more.cue": "package base\nx: {"}},
		"an import cycle":      {between: tree{"deep/deep.cue": "package deep\nimport \"example.com/m/apps/b:app\"\nvalue: app.out.kind"}},
		"a qualified import":   {between: tree{"apps/b/app.cue": "package app\nimport \"example.com/m/deep:other\"\n" + fmt.Sprintf(configMap, "other.value"), "deep/o.cue": "package other\nvalue: \"o\""}, want: "o"},
		"a file above the app": {between: tree{"apps/all.cue": "package app\nout: data: value: \"other\""}},
		"too new a language":   {between: tree{"apps/b/more.cue": "@experiment(aliasv2)\npackage app"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, twoApps(), c.before)
			worker := &Evaluator{}
			render(newEnv(t, dir), "apps/a", api.CUE{}, worker)
			kept := slices.Clone(worker.imports.sets)
			write(t, dir, c.between)

			options := api.CUE{Tags: c.tags}
			after, alone := newEnv(t, dir), newEnv(t, dir)
			got := render(after, "apps/b", options, worker)
			fresh := Render(alone, "apps/b", options)
			if value := valueOf(got); value != c.want || value != exportValue(t, dir, "./apps/b", c.tags) {
				t.Errorf("got %q and %v, want %q, as from cue", value, got.Findings, c.want)
			}
			if !reflect.DeepEqual(got.Findings, fresh.Findings) {
				t.Errorf("got %v, but %v in a new worker", got.Findings, fresh.Findings)
			}
			if !reflect.DeepEqual(after.View.Inputs(), alone.View.Inputs()) {
				t.Errorf("read %v, but %v in a new worker", after.View.Inputs(), alone.View.Inputs())
			}
			if shared := len(kept) > 0 && slices.Equal(kept, worker.imports.sets); c.shared && !shared {
				t.Error("the imports were loaded again")
			}
		})
	}
}

func TestARenderDependsOnlyOnWhatCanChangeIt(t *testing.T) {
	for name, holds := range map[string]bool{
		"apps/c/app.cue": true, "apps/a/more.cue": true, "apps/list.yaml": true, "base/README.md": true,
		"apps/all.cue": false, "top.cue": false, "apps/b/more.cue": false, "deep/more.cue": false, "apps/cue.mod/module.cue": false,
	} {
		dir := t.TempDir()
		write(t, dir, twoApps())
		e := newEnv(t, dir)
		Render(e, "apps/b", api.CUE{})
		write(t, dir, tree{name: "package x"})
		if got := e.View.Inputs().ValidIn(source.Folder(dir)); got != holds {
			t.Errorf("with %s added, the render's validity is %t", name, got)
		}
	}
}

func TestFieldsAreLocated(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, twoApps(), tree{
		"base/base.cue": `package base
#Pod: {
	apiVersion: "v1"
	kind: "Pod"
	spec: containers: [
		{name: "first"},
		{
			name: "second"
			args: []
		},
	]
	...
}`,
		"apps/b/app.cue": useBase + "out: base.#Pod & {\n\tmetadata: name: \"a\"\n}",
	})
	out := Render(newEnv(t, dir), "apps/b", api.CUE{})
	if len(out.Objects) != 1 {
		t.Fatal(out.Findings)
	}
	container := func(index int, name string) object.Path {
		return append(object.At("spec", "containers"), object.Segment{IsItem: true, Index: index, Name: name})
	}
	for _, c := range []struct {
		path object.Path
		want string
	}{
		{object.At("kind"), "base/base.cue:4"},
		{object.At("metadata", "name"), "apps/b/app.cue:4"},
		{object.At("spec", "unknown"), "base/base.cue:5"},
		{container(0, ""), "base/base.cue:6"},
		{container(0, "second"), "base/base.cue:7"},
		{container(2, ""), "base/base.cue:5"},
		{slices.Concat(container(1, "second"), object.At("args")), "base/base.cue:9"},
	} {
		if got := out.Objects[0].Origin.Locate(c.path).String(); got != c.want {
			t.Errorf("%v is at %s, want %s", c.path, got, c.want)
		}
	}
}

func TestFewAndSmallImportsAreKept(t *testing.T) {
	var cache importCache
	for i := range 2 * maxImportSets {
		cache.put(&importSet{key: importKey{file: fmt.Sprint(i)}, size: 1})
	}
	cache.put(&importSet{size: maxSharedSize + 1})
	if len(cache.sets) != maxImportSets {
		t.Errorf("%d sets are kept", len(cache.sets))
	}
	cache.put(&importSet{size: maxSharedSize - 1})
	if len(cache.sets) != 2 || cache.sets[1].key.file != fmt.Sprint(2*maxImportSets-1) {
		t.Errorf("%d sets are kept, want the large one and the latest", len(cache.sets))
	}
}

func BenchmarkPackageWithALargeImport(b *testing.B) {
	var schemas strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&schemas, "// Kind%[1]d is unused.\n#Kind%[1]d: {name: string, size?: int, tags?: [...string]}\n", i)
	}
	dir := b.TempDir()
	write(b, dir, twoApps(), tree{"deep/schemas.cue": "package deep\n" + schemas.String()})
	shared := &Evaluator{}
	for name, worker := range map[string]func() *Evaluator{
		"first": func() *Evaluator { return &Evaluator{} },
		"later": func() *Evaluator { return shared },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if out := render(newEnv(b, dir), "apps/a", api.CUE{}, worker()); len(out.Objects) != 1 {
					b.Fatal(out.Findings)
				}
			}
		})
	}
}

// testHost has default settings, and so no workers.
type testHost struct{ env.Host }

func (testHost) Settings() *env.Settings { return &env.Settings{} }

func newEnv(t testing.TB, dir string) *env.Env {
	return env.New(t.Context(), testHost{}, source.Folder(dir))
}

func write(t testing.TB, dir string, trees ...tree) {
	t.Helper()
	all := tree{}
	for _, files := range trees {
		maps.Copy(all, files)
	}
	for name, text := range all {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if text == "" {
			must(t, os.Remove(name))
		} else {
			must(t, os.WriteFile(name, []byte(text), 0o600))
		}
	}
}

func valueOf(out manifest.Output) string {
	if len(out.Objects) != 1 {
		return ""
	}
	return out.Objects[0].Object["data"].(map[string]any)["value"].(string)
}

// exportValue returns the ConfigMap's value according to the cue program, or "" if that fails.
func exportValue(t *testing.T, dir, pkg string, tags []string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "cue", "export", pkg)
	for _, tag := range tags {
		cmd.Args = append(cmd.Args, "--inject", tag)
	}
	cmd.Dir = dir
	text, err := cmd.Output()
	if err != nil {
		return ""
	}
	var exported struct {
		Out struct{ Data struct{ Value string } }
	}
	must(t, json.Unmarshal(text, &exported))
	return exported.Out.Data.Value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
