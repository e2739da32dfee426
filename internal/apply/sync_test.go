package apply_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/apply"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
	pt "github.com/reconciler/reconciler/test/testenv/plantest"
)

// supervisor lets a sync go on until the world's log has some text.
type supervisor struct {
	world     *pt.World
	stopAfter string
}

func (s supervisor) Check(context.Context) error { return s.CheckClock() }

func (s supervisor) CheckClock() error {
	if s.stopAfter != "" && strings.Contains(s.world.Log(), s.stopAfter) {
		return errors.New("the window has closed")
	}
	return nil
}

func (supervisor) Confirm(context.Context) error               { return nil }
func (supervisor) Busy(string) bool                            { return false }
func (supervisor) Wrote(diff.Step, *unstructured.Unstructured) {}
func (supervisor) HookDone(context.Context, string) error      { return nil }
func (supervisor) RecordRun(context.Context, state.Run) error  { return nil }
func (supervisor) Progress(string)                             {}

// row is a commit on a synced application with the ConfigMaps a and b, and the writes that it must lead to.
type row struct {
	name         string
	base, commit pt.Files
	// before and after inject a failure before and after the plan is made.
	before, after func(*pt.World)
	stopAfter     string
	want, wantErr string
}

func declared(name string, annotations ...string) pt.Files {
	var patches []string
	for pair := range slices.Chunk(annotations, 2) {
		patches = append(patches, pt.Annotated(pair[0], pair[1]))
	}
	return pt.Files{"shop/" + name + ".yaml": pt.ConfigMap(name, patches...)}
}

func unwritable(name string) func(*pt.World) {
	return func(w *pt.World) { w.Unwritable = map[string]error{name: errors.New("forbidden")} }
}

func health(name string, status target.HealthStatus) func(*pt.World) {
	return func(w *pt.World) { w.Healths = map[string]target.HealthStatus{name: status} }
}

func check(t *testing.T, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			base := declared("a").Also(declared("b")).Also(pt.Files{"shop.yaml": pt.App("shop")}).With(r.base)
			w := pt.NewWorld(t, base, base.With(r.commit))
			if r.before != nil {
				r.before(w)
			}
			plan := w.PlanAll(t, diff.Options{}).Apps[0]
			if r.after != nil {
				r.after(w)
			}
			sync := &apply.Sync{Target: w, Supervisor: supervisor{w, r.stopAfter}, Plan: plan, Operation: &state.Operation{ID: "one"}, OnWait: func() {}, Timeout: time.Millisecond}
			_, err := sync.Run(t.Context())
			if w.Log() != r.want || (err == nil) != (r.wantErr == "") || !strings.Contains(fmt.Sprint(err), r.wantErr) {
				t.Errorf("got  %s; %v\nwant %s; %s", w.Log(), err, r.want, r.wantErr)
			}
		})
	}
}

func TestWavesAndHooks(t *testing.T) {
	waves := declared("x", "sync-wave", "1").Also(declared("y", "sync-wave", "2"))
	hooks := declared("pre", "hook", "PreSync").Also(declared("post", "hook", "PostSync")).Also(declared("fail", "hook", "SyncFail"))
	check(t, []row{
		{name: "in order", commit: waves, want: "write x, write y"},
		{name: "a degraded wave", commit: waves, before: health("x", target.Degraded), want: "write x", wantErr: "x is Degraded"},
		{name: "a wave that never settles", commit: waves, before: health("x", target.Progressing), want: "write x", wantErr: "gave up"},
		{name: "nobody waits for the last", commit: waves, before: health("y", target.Degraded), want: "write x, write y"},
		{name: "a failed write", commit: waves, before: unwritable("x"), wantErr: "forbidden"},
		{name: "interrupted", base: hooks, commit: waves, stopAfter: "write x", want: "write pre, write x", wantErr: "the window has closed"},
		{name: "hooks", base: hooks, commit: declared("x"), want: "write pre, write x, write post"},
		{name: "a failed hook", base: hooks, commit: declared("x"), before: health("pre", target.Degraded), want: "write pre, write fail", wantErr: "PreSync hook"},
		{name: "HookSucceeded", base: declared("pre", "hook", "PreSync", "hook-delete-policy", "HookSucceeded"), commit: declared("x"), want: "write pre, write x, delete pre"},
	})
}

func TestDeletions(t *testing.T) {
	dropB := pt.Files{"shop/b.yaml": pt.Gone}
	immutable := func(w *pt.World) { w.Predictions = map[string]target.Prediction{"b": {Immutable: []string{"data"}}} }
	check(t, []row{
		{name: "in reverse", base: declared("x", "sync-wave", "1"), commit: dropB.Also(pt.Files{"shop/x.yaml": pt.Gone}), want: "delete x, delete b"},
		{name: "a held one", base: declared("b", "sync-options", "Prune=confirm"), commit: dropB.Also(declared("x")), want: "write x"},
		{name: "a replacement", commit: declared("b", "sync-options", "Force=true"), before: immutable, want: "delete b, write b"},
		{name: "after a failed hook", base: declared("pre", "hook", "PreSync"), commit: dropB, before: health("pre", target.Degraded), want: "write pre", wantErr: "PreSync hook"},
	})
}
