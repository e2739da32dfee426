package diff

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/argoproj/gitops-engine/pkg/sync/syncwaves"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// runTracker stops two kinds of object from being created again after they have run and gone:
// objects with the run-once annotation, and Jobs or Workflows that a TTL controller deletes.
type runTracker struct {
	*subject
	target  Target
	records *recordReader
	gate    *syncGate
	report  reporter
	// started collects the run-once objects that have been created, but that the root's record does not list as run yet.
	started []state.Run
}

func runsOnce(u *unstructured.Unstructured) bool {
	return object.Annotation(u, api.RunOnceAnnotation) == "true"
}

func expires(u *unstructured.Unstructured) bool {
	for _, field := range []string{"ttlSecondsAfterFinished", "ttlStrategy"} {
		if value, _, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", field); value != nil {
			return !runsOnce(u)
		}
	}
	return false
}

// Expiring returns the application's objects that a TTL controller deletes once they have run.
func Expiring(app *fleet.App) (refs []object.Ref) {
	for _, o := range app.Objects.All() {
		if expires(o.Unstructured) {
			refs = append(refs, o.Ref())
		}
	}
	return refs
}

// runDigest hashes an object without its metadata, so that a change to labels or annotations does not count as a new run.
func runDigest(o object.Object) string {
	content := maps.Clone(object.Mask(o.Unstructured).Object)
	delete(content, "metadata")
	return digest.JSON(content).Short(16)
}

// hasRun reports whether a run-once object, or a Job with a TTL, has already been started and must not be written again.
// It also sets the step's Once, Run and Created fields.
func (t *runTracker) hasRun(ctx context.Context, o object.Object, s *Step) bool {
	return (runsOnce(o.Unstructured) && t.ranOnce(ctx, o, s)) || (expires(o.Unstructured) && t.ranAndExpired(ctx, o, s))
}

func (t *runTracker) ranOnce(ctx context.Context, o object.Object, s *Step) bool {
	run := state.Run{Key: o.Key(), Digest: runDigest(o)}
	s.Once = true
	last, recorded := t.lastRun(ctx, run.Key)
	switch {
	case recorded && last.Digest != run.Digest && (s.Live != nil || !last.Unconfirmed):
		t.report.add(finding.In(o, object.At("spec"), "was edited, but it runs only once, and has been started").
			WithFix("give it a new name to run it as it is now, or undo the edit"))
	case s.Live != nil:
		if !recorded || last.Unconfirmed {
			t.started = append(t.started, run)
		}
		return t.owns(s.Live)
	case recorded && !last.Unconfirmed:
		s.Action, s.Reason = Spent, "it has run"
	default:
		run.Unconfirmed = last.Unconfirmed
		s.Run = &run
		return false
	}
	return true
}

// lastRun returns the recorded run of a run-once object.
// With --adopt it also looks in the application's former root, and adds a run found there to t.started, so that this root records it too.
func (t *runTracker) lastRun(ctx context.Context, key object.Key) (state.Run, bool) {
	if last, recorded := t.records.ownRoot(ctx).Run(key); recorded || !t.options.Adopt {
		return last, recorded
	}
	for _, r := range t.records.lineage(ctx, t.app, t.record)[1:] {
		if last, recorded := t.records.root(ctx, r.Root).Run(key); recorded {
			t.started = append(t.started, last)
			return last, true
		}
	}
	return state.Run{}, false
}

func (t *runTracker) ranAndExpired(ctx context.Context, o object.Object, s *Step) bool {
	s.Created = &state.Created{Key: o.Key(), Digest: runDigest(o)}
	if s.Live != nil && !terminating(s.Live) {
		return false
	}
	last, recorded := t.lastCreated(ctx, o.Key())
	if !recorded && t.record.SyncedTo(t.app.Digest) { // this render was fully synced, so the Job must have been created
		last = *s.Created
	}
	if last.Digest != s.Created.Digest || (last.Failure != "" && t.options.Manual) {
		return false
	}
	s.Action, s.Reason, s.Created = Spent, "it has run", &last
	if last.Failure != "" {
		s.Reason = "it has failed, and has expired; reconciler apply runs it again"
	}
	return true
}

// lastCreated returns the record's note that a Job with a TTL was created.
// For an application that has never synced it also searches the other records, since the application may have been renamed.
func (t *runTracker) lastCreated(ctx context.Context, key object.Key) (state.Created, bool) {
	records := []*state.Record{t.record}
	if t.record.Render == "" {
		creators := t.records.load(ctx, t.fleet.Identity, t.records.stored(ctx).Creators(t.fleet.Identity, key))
		records = slices.Concat(t.records.lineage(ctx, t.app, t.record), creators)
	}
	for _, r := range records {
		if created, found := r.Created.Find(key); found {
			return created, true
		}
	}
	return state.Created{}, false
}

// listCreated returns the created objects that the record must remember, because the cluster
// cannot show that they ever existed: SaaS objects, run-once objects, and Jobs that expire.
func (t *runTracker) listCreated(ctx context.Context, steps []Step) (created state.CreatedList) {
	before := t.record.Created.ByKey()
	for i := range steps {
		s := &steps[i]
		if s.Origin == nil || s.IsHook() {
			continue
		}
		if s.Created == nil && (s.Traits().External || s.Once) {
			s.Created = &state.Created{Key: s.Key}
		}
		if s.Created == nil {
			continue
		}
		last, recorded := before[s.Key]
		switch {
		case s.Expires() && s.Action == Unchanged && s.Live != nil:
			seen := *s.Created
			if health := t.target.HealthOf(ctx, []object.Ref{s.Ref}); health.Status == target.Degraded {
				seen.Failure = cmp.Or(health.Message, "it has failed")
			}
			created = append(created, seen)
		case s.Action == Spent || (s.Live != nil && !s.Expires()):
			created = append(created, *s.Created)
		case recorded:
			created = append(created, last)
		}
	}
	return created
}

// holdQueued lets the objects of a queue run one at a time, ordered by sync wave and then by name.
func (t *runTracker) holdQueued(ctx context.Context, steps []Step) {
	for i, s := range steps {
		if s.Run == nil || !s.Runs() {
			continue
		}
		for _, c := range t.index.queue(s.Cluster, object.Annotation(s.Desired, api.QueueAnnotation)) {
			if c.object.Key() != s.Key && t.isAhead(ctx, c, s) {
				steps[i].Hold = hold.New(hold.Dependency, "waits for %s to end", c.object.Key())
				break
			}
		}
	}
}

// isAhead reports whether another object of the queue is running, or is due to run before a step.
func (t *runTracker) isAhead(ctx context.Context, other claim, s Step) bool {
	ref, wave := other.object.Ref(), syncwaves.Wave(other.object.Unstructured)
	if other.app.Name == t.name && wave < s.Stage.Wave && !t.heals() { // no hold is needed: the sync waits for earlier waves anyway
		return false
	}
	live, err := t.target.Get(ctx, ref)
	if live != nil || err != nil {
		health := t.target.HealthOf(ctx, []object.Ref{ref})
		return err != nil || (!health.Ready() && !health.Failed())
	}
	last, recorded := t.records.ownRoot(ctx).Run(ref.Key)
	earlier := cmp.Or(cmp.Compare(wave, s.Stage.Wave), ref.Compare(s.Key)) < 0
	return earlier && (!recorded || last.Unconfirmed) &&
		(other.app.Name == t.name || (t.gate.maySync(ctx, other.app) && !slices.Contains(other.app.Prerequisites(), t.name)))
}
