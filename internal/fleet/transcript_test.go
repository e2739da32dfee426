package fleet_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

// marker is the value of every secret in testdata.
const marker = "hunter2marker"

// TestTranscripts loads the roots in testdata/*.txtar. In an archive:
//
//   - each folder with a file named "want" is a root, and that file its transcript;
//   - a file named "flags" beside it may hold --recursive, --unused, and --content to show the objects;
//   - an entry named "a -> b" is a link.
//
// UPDATE=1 rewrites the transcripts.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	must(t, err)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			runArchive(t, file)
		})
	}
}

func runArchive(t *testing.T, file string) {
	archive, err := txtar.ParseFile(file)
	must(t, err)
	top, roots, updated := extract(t, archive), 0, false
	for i, want := range archive.Files {
		if path.Base(want.Name) != "want" {
			continue
		}
		roots++
		got := transcriptOf(t, filepath.Join(top, path.Dir(want.Name)))
		if strings.Contains(got, marker) || strings.Contains(got, base64.StdEncoding.EncodeToString([]byte(marker))[:16]) {
			t.Errorf("%s shows a secret:\n%s", want.Name, got)
		}
		if diff := udiff.Unified(want.Name, "got", string(want.Data), got); diff != "" && os.Getenv("UPDATE") != "" {
			archive.Files[i].Data, updated = []byte(got), true
		} else if diff != "" {
			t.Error(diff)
		}
	}
	if roots == 0 {
		t.Error("no folder has a want file")
	}
	if updated {
		write(t, file, string(txtar.Format(archive)))
	}
}

func extract(t *testing.T, archive *txtar.Archive) string {
	top := t.TempDir()
	for _, file := range archive.Files {
		name, target, isLink := strings.Cut(file.Name, " -> ")
		name = filepath.Join(top, name)
		if !isLink {
			write(t, name, string(file.Data))
			continue
		}
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.Symlink(target, name))
	}
	return top
}

func transcriptOf(t *testing.T, dir string) string {
	flags, _ := os.ReadFile(filepath.Join(dir, "flags")) // most roots have none
	r := openRepo(t, dir, fleet.Options{
		Recursive:  strings.Contains(string(flags), "--recursive"),
		FindUnused: strings.Contains(string(flags), "--unused"),
	})
	if strings.Contains(string(flags), "--content") {
		return r.outcome()
	}
	return r.transcript()
}

// outcome returns the transcript, followed by each object.
func (r *repo) outcome() string {
	text := r.transcript()
	f, err := r.tryLoad()
	if err != nil {
		return text
	}
	for _, app := range f.Apps {
		for _, o := range app.Objects.All() {
			content := maps.Clone(object.Mask(o.Unstructured).Object)
			delete(content, "apiVersion")
			delete(content, "kind")
			encoded, _ := json.Marshal(content)
			text += fmt.Sprintf("%s: %s\n", app.Name, encoded)
		}
	}
	return text
}

// transcript loads the root, and describes the resulting fleet.
func (r *repo) transcript() string {
	var b strings.Builder
	f, err := r.tryLoad()
	if broken, ok := errors.AsType[*fleet.RootError](err); ok {
		b.WriteString("the root cannot be read\n")
		describeFindings(&b, broken.Findings)
	} else {
		must(r.t, err)
		describeFleet(&b, f)
	}
	return strings.NewReplacer(r.dir+"/", "", r.dir, ".").Replace(b.String())
}

func describeFleet(b *strings.Builder, f *fleet.Fleet) {
	if f.Partial {
		b.WriteString("partial\n")
	}
	if len(f.Findings) > 0 {
		b.WriteString("fleet\n")
		describeFindings(b, f.Findings)
	}
	for _, app := range f.Apps {
		describeApp(b, f, app)
	}
}

func describeApp(b *strings.Builder, f *fleet.Fleet, app *fleet.App) {
	b.WriteString("app " + app.Name)
	if app.Parent != nil && app.Parent != f.Root {
		b.WriteString(", child of " + app.Parent.Name)
	}
	if app.Site.Cluster != "" {
		b.WriteString(", on " + app.Site.Cluster)
	}
	if len(app.After) > 0 {
		b.WriteString(", after " + strings.Join(app.After, " and "))
	}
	if app.Failed() {
		b.WriteString(", failed\n")
		describeFindings(b, app.Findings)
		return
	}
	b.WriteString("\n")
	for _, o := range app.Objects.All() {
		fmt.Fprintf(b, "  %s (%s)", o.Key(), o.Position())
		if crd, ok := app.RequiredCRDs[o.Key()]; ok {
			b.WriteString(" needs " + crd.Name)
		}
		b.WriteString("\n")
	}
	describeFindings(b, app.Findings)
}

func describeFindings(b *strings.Builder, findings finding.List) {
	for _, f := range findings.Sorted() {
		fmt.Fprintf(b, "  %s: %s\n", f.Severity, f)
	}
}
