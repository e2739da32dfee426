package fleet_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reconciler/reconciler/internal/base/isolate"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/source"
)

const thing = "apiVersion: a.example/v1\nkind: Thing\nmetadata: {name: a}\n"

// input builds an application's files, whose size grows with n.
type input func(n int) map[string]string

func oneFile(name string, content func(n int) string) input {
	return func(n int) map[string]string { return map[string]string{name: content(n)} }
}

func formatted(name, format string) input {
	return oneFile(name, func(n int) string { return fmt.Sprintf(format, n) })
}

func (in input) with(name, content string) input {
	return func(n int) map[string]string {
		files := in(n)
		files[name] = content
		return files
	}
}

func chartOf(in input) input {
	return in.with("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}").with("templates/b.yaml", configMap("b"))
}

func nested(levels int) string {
	return thing + "spec: " + strings.Repeat("[", levels-1) + "1" + strings.Repeat("]", levels-1)
}

func aliases(mebibytes int) string {
	return thing + "spec: [&a " + strings.Repeat("x", 1<<20-2) + strings.Repeat(", *a", mebibytes) + "]"
}

func padded(bytes int) string { return thing + "#" + strings.Repeat("x", bytes-len(thing)-1) }

func objects(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "---\n{apiVersion: a.example/v1, kind: Thing, metadata: {name: a%d}}\n", i)
	}
	return text.String()
}

func chartOfSize(mebibytes int) map[string]string {
	files := map[string]string{}
	for i := range mebibytes {
		files[fmt.Sprint("files/", i)] = strings.Repeat("x", 1<<20)
	}
	return files
}

func appsOfApps(depth int) map[string]string {
	files := map[string]string{}
	for i := 2; i <= depth; i++ {
		declared := strings.Replace(application(fmt.Sprint("level", i)), "path: ", "path: big/", 1)
		files[strings.Replace(fmt.Sprint("level", i-1, "/app.yaml"), "level1/", "", 1)] = strings.Replace(declared, "namespace: level", "namespace: argocd #", 1)
	}
	files[fmt.Sprint("level", depth, "/thing.yaml")] = thing
	return files
}

func commas(n int) string { return thing + "\n# " + strings.Repeat(",", n) }

// doubling has n levels of kustomizations, each of which uses the next twice.
func doubling(n int) map[string]string {
	files := map[string]string{"kustomization.yaml": "resources: [l0]", fmt.Sprintf("l%d/kustomization.yaml", n): "namePrefix: a"}
	for i := range n {
		files[fmt.Sprintf("l%d/kustomization.yaml", i)] = "resources: [a, b]"
		for _, side := range []string{"a", "b"} {
			files[fmt.Sprintf("l%d/%s/kustomization.yaml", i, side)] = fmt.Sprintf("resources: [../../l%d]", i+1)
		}
	}
	return files
}

// copies has a patch that doubles an object n times.
func copies(n int) map[string]string {
	operations := []string{`{op: add, path: /spec, value: {a: ` + strings.Repeat("x", 1000) + `}}`}
	for i := range n {
		operations = append(operations, fmt.Sprintf("{op: copy, from: /spec, path: /spec/c%d}", i))
	}
	return map[string]string{"a.yaml": thing, ".argocd-source.yaml": fmt.Sprintf("patches: [{target: {name: .*}, patch: '[%s]'}]", strings.Join(operations, ", "))}
}

// forks is a schema of n levels, each of which refers to the next twice.
func forks(n int) string {
	var levels strings.Builder
	for i := range n {
		fmt.Fprintf(&levels, `"l%d": {"allOf": [{"$ref": "#/$defs/l%d"}, {"$ref": "#/$defs/l%[2]d"}]}, `, i, i+1)
	}
	return fmt.Sprintf(`{"$ref": "#/$defs/l0", "$defs": {%s"l%d": {}}}`, &levels, n)
}

func TestAKustomizationOfManyObjectsHasMoreTime(t *testing.T) {
	files := oneFile("a.yaml", objects).with("kustomization.yaml", "{namePrefix: p-, resources: [a.yaml]}")(5000)
	if got := errorsOf(t, files, isolate.Limits{Time: 15 * time.Second, MiB: 768}); got != "" {
		t.Error(got)
	}
}

func TestBothSidesOfEachLimit(t *testing.T) {
	const (
		jsonnetThing = `{apiVersion: "a.example/v1", kind: "Thing", metadata: {name: "a"}, spec: %s}`
		cueThing     = "import (\"strings\", \"list\")\n_ten: strings.Repeat(\"x\", 10)\n_n: list.Range(0, %%d, 1)\n" +
			"thing: {apiVersion: \"a.example/v1\", kind: \"Thing\", metadata: name: \"a\", spec: %s}"
		tooLong  = "its evaluation passed the limit of 1s of processor time"
		tooLarge = "its evaluation passed the limit of 100 MiB"
	)
	brief, small := isolate.Limits{Time: time.Second, MiB: 768}, isolate.Limits{Time: time.Minute, MiB: 100}
	for name, c := range map[string]struct {
		input        input
		within, past int
		want         string
		limits       isolate.Limits
	}{
		"file size":            {input: oneFile("a.yaml", padded), within: source.MaxFileSize, past: source.MaxFileSize + 1, want: "big/a.yaml: is larger than the limit of 32 MiB"},
		"nesting":              {input: oneFile("a.yaml", nested), within: 200, past: 201, want: "big/a.yaml:1: is nested deeper than the limit of 200 levels"},
		"aliases":              {input: oneFile("a.yaml", aliases), within: 8, past: 9, want: "big/a.yaml:4: has aliases that stand for more than the limit of 8 MiB"},
		"aliases in kustomize": {input: oneFile("a.yaml", aliases).with("kustomization.yaml", "resources: [a.yaml]"), within: 1, past: 5000, want: "big/a.yaml:4: has aliases"},
		"aliases in values":    {input: chartOf(oneFile("values.yaml", aliases)), within: 1, past: 5000, want: "big/values.yaml:4: has aliases"},
		"objects":              {input: oneFile("a.yaml", objects), within: 25_000, past: 25_001, want: "yields 25001 objects, which is more than the limit of 25000"},
		"chart size":           {input: chartOf(chartOfSize), within: 99, past: 100, want: "big: is larger than the limit of 100 MiB for a chart"},
		"app of apps":          {input: appsOfApps, within: 20, past: 21, want: "is nested deeper than the limit of 20 applications"},
		"Helm's time": {
			chartOf(formatted("templates/a.yaml", "{{ range %d }}{{ end }}")), 1000, 1 << 50, "big/templates: " + tooLong, brief,
		},
		"Helm's memory": {
			chartOf(formatted("templates/a.yaml", "# {{ len (until %d) }}")), 1000, 1 << 30, "big/templates: " + tooLarge, small,
		},
		"Helm's output": {
			input: chartOf(formatted("templates/NOTES.txt", `{{ repeat %d "x" }}`)), within: 63 << 20, past: 64 << 20, want: "big/templates: it yields more than the limit of 64 MiB",
		},
		"Jsonnet's time": {
			formatted("a.jsonnet", fmt.Sprintf(jsonnetThing, "local f(n) = if n == 0 then 1 else f(n-1) + f(n-1); f(%d)")), 5, 60, "big/a.jsonnet: " + tooLong, brief,
		},
		"Jsonnet's memory": {
			formatted("a.jsonnet", fmt.Sprintf(jsonnetThing, "std.length(std.range(1, %d))")), 1000, 1 << 28, "big/a.jsonnet: " + tooLarge, small,
		},
		"CUE's time": {
			formatted("a.cue", fmt.Sprintf(cueThing, "[for a in _n for b in _n for c in _n if a+b+c < 0 {a}]")), 5, 2000, "big: " + tooLong, brief,
		},
		"CUE's memory": {
			formatted("a.cue", fmt.Sprintf(cueThing, "[for a in _n {strings.Repeat(_ten, 50000+a)}]")), 1, 5000, "big: " + tooLarge, small,
		},
		"lines and commas":             {input: oneFile("a.yaml", commas), within: 999_000, past: 1_000_001, want: "big/a.yaml: has more than the limit of 1000000 lines and commas"},
		"kustomize's time":             {doubling, 2, 30, "big/kustomization.yaml: " + tooLong, brief},
		"a patch's memory":             {copies, 2, 40, tooLarge, small},
		"the time of a chart's schema": {chartOf(oneFile("values.schema.json", forks)), 2, 60, "big/values.schema.json: " + tooLong, brief},
		"a constraint's time": {
			formatted("a.yaml", "{apiVersion: reconciler.dev/v1alpha1, kind: Constraint, metadata: {name: c}, spec: {message: m, schema: "+
				`"import \"list\"\n_n: list.Range(0, %d, 1)\n_x: [for a in _n for b in _n for c in _n if a+b+c < 0 {a}]"}}`).with("b.yaml", thing),
			5, 2000, tooLong, brief,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := errorsOf(t, c.input(c.within), c.limits); got != "" {
				t.Errorf("within the limit: %s", got)
			}
			if got := errorsOf(t, c.input(c.past), c.limits); !strings.Contains(got, c.want) {
				t.Errorf("past the limit: got %q, want %q", got, c.want)
			}
		})
	}
}

// errorsOf returns the errors of an application, which is loaded beside another that must stay unaffected.
func errorsOf(t *testing.T, files map[string]string, limits isolate.Limits) string {
	dir := filepath.Join(t.TempDir(), "root")
	write(t, dir+"/apps.yaml", strings.Replace(application("big"), "namespace: big", "namespace: argocd", 1)+application("other"))
	write(t, dir+"/other/a.jsonnet", `{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "a"}}`)
	for name, content := range files {
		write(t, filepath.Join(dir, "big", name), content)
	}
	var options fleet.Options
	if limits.MiB > 0 {
		options.Tools.Workers = isolate.NewPool(limits)
	}
	r := openRepo(t, dir, options)
	f := r.load()
	if other := f.App("other"); other.Objects.Len() != 1 {
		t.Errorf("the other application: %s", other.Findings.Summary())
	}
	renders := r.loader.Renders()
	r.load()
	if r.loader.Renders() > renders {
		t.Error("the same files were rendered again")
	}
	var summaries strings.Builder
	for _, app := range f.Apps {
		if app.Failed() {
			summaries.WriteString(app.Findings.Summary())
		}
	}
	return summaries.String()
}

func TestARootIsNotReadUnderAnotherIdentityForAFileThatCannotBeSeen(t *testing.T) {
	r := newRepo(t, map[string]string{"root.yaml": padded(source.MaxFileSize + 1), "apps.yaml": application("a"), "a/a.yaml": thing})
	if _, err := r.tryLoad(); !strings.Contains(fmt.Sprint(err), "root.yaml: is larger than the limit") {
		t.Errorf("got %v", err)
	}
}
