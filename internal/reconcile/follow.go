package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reconciler/reconciler/internal/backend/store"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/state"
)

// FollowedError says that a controller already syncs the root from a different repository, revision or folder than the caller's.
type FollowedError struct {
	Root    *state.Root
	Because string
}

func (e *FollowedError) Error() string {
	return fmt.Sprintf("a controller follows %s for root %s, and %s", e.Root.Follows, e.Root.Identity, e.Because)
}

// divergence explains how f differs from the latest state of the source that the root's controller syncs.
// It returns "" if they are the same, or the root has no controller.
func (e *Engine) divergence(ctx context.Context, source *RootSource, f *fleet.Fleet, root *state.Root) string {
	if !root.Followed() || (root.Follows.Same(source.follows()) && len(source.options.Source.Checkouts) == 0) {
		return ""
	}
	if root.Follows.Folder {
		if root.Fingerprint == f.Fingerprint() {
			return ""
		}
		return "this source is not that folder as it was last read; apply that folder, or pass --override"
	}
	switch tip, err := e.loadFollowed(ctx, source, root.Follows); {
	case err != nil:
		return fmt.Sprintf("its tip cannot be read (%v); pass --override to go on without that check", err)
	case f.Commit.ID != "" && f.Commit.ID != tip.Commit.ID:
		return fmt.Sprintf("its tip is %.7s, while this source is at %.7s; pull or push first, or pass --override", tip.Commit.ID, f.Commit.ID)
	case f.Fingerprint() != tip.Fingerprint():
		return fmt.Sprintf("this source has edits that its tip, %.7s, has not; commit and push them, or pass --override", tip.Commit.ID)
	}
	return ""
}

// follower notes in a root's record which source the controller syncs, and which revision of it was last loaded.
type follower struct {
	store   *store.Store
	follows state.Follows
	request Request
	actor   actor
}

// record writes the source and f's revision to the root's record.
// admit is called first with the current record, and its error cancels the write.
func (w follower) record(ctx context.Context, f *fleet.Fleet, removed int, admit func(*state.Root) error) (*state.Root, error) {
	loaded := revisionOf(f)
	return w.store.UpdateRoot(ctx, f.Identity, func(r *state.Root) error {
		if err := admit(r); err != nil {
			return err
		}
		if recordedRevision(r) != loaded {
			r.Refreshes++
		}
		r.Follows, r.Commit, r.Fingerprint = w.follows, loaded.commit, loaded.fingerprint
		r.Error, r.Findings, r.Seen = "", rootErrors(f), w.actor.timestamp()
		r.NoteReading(state.Reading{Commit: f.Commit, At: r.Seen, Removed: removed})
		r.Projects = projectSafeguards(f, r.Projects)
		return nil
	})
}

// notePlanned notes in the root's record that the records of the selected applications know all that f's commit changes.
func notePlanned(ctx context.Context, records *store.Store, f *fleet.Fleet, apps Selector) error {
	root, err := records.Root(ctx, f.Identity)
	if err != nil || !root.AwaitsPlan(f.Commit.ID, apps) {
		return err
	}
	_, err = records.UpdateRoot(ctx, f.Identity, func(r *state.Root) error {
		r.NotePlanned(f.Commit.ID, apps)
		return nil
	})
	return err
}

// rootErrors returns the first errors that belong to no application.
func rootErrors(f *fleet.Fleet) finding.List {
	const maxErrors = 20
	if !f.Findings.Failed() {
		return nil
	}
	errs := slices.DeleteFunc(f.Findings.Sorted(), func(found finding.Finding) bool { return found.Severity != finding.Error })
	return errs[:min(len(errs), maxErrors)]
}

// checkConflict fails if another controller syncs the root from a different source.
// A controller that is starting may take over with --override, or if the recorded source is a local folder, since folders get moved.
func (w follower) checkConflict(r *state.Root, starting bool) error {
	if !r.Followed() || r.Follows.Same(w.follows) || (starting && (w.request.Override || r.Follows.Folder)) {
		return nil
	}
	return &FollowedError{r, "this one would follow " + w.follows.String() + "; stop the other if it still runs, and pass --override once"}
}

// formerIdentity returns the name of another root that was last loaded from this same source, or "".
// Local folders are ignored, since one path is often reused for different roots.
func (w follower) formerIdentity(ctx context.Context, identity string) (string, error) {
	roots, err := w.store.Roots(ctx)
	for _, r := range roots {
		if r.Identity != identity && r.Followed() && !r.Follows.Folder && r.Follows.Same(w.follows) {
			return r.Identity, nil
		}
	}
	return "", err
}

// renamedError says that a commit has given the root another name.
type renamedError struct {
	former string
	fleet  *fleet.Fleet
}

func (e *renamedError) Error() string {
	return fmt.Sprintf("this source was root %s, and is now %s; restore its Root, or if that is meant, review diff --adopt, and apply it with --adopt", e.former, e.fleet.Identity)
}

// checkIdentity fails if the root's name has changed from former to f's, as when the file that declares the Root is emptied
// by accident. It allows the change with --adopt, or once the root has been synced by hand under its new name.
func (w follower) checkIdentity(ctx context.Context, former string, f *fleet.Fleet) error {
	if former == "" || former == f.Identity {
		return nil
	}
	records, err := w.store.All(ctx)
	if err != nil {
		return err
	}
	if !w.request.Adopt && lastSync(records, f.Identity).Before(lastSync(records, former)) {
		return &renamedError{former: former, fleet: f}
	}
	_, err = w.store.UpdateRoot(ctx, former, func(r *state.Root) error {
		r.Follows, r.Error = state.Follows{}, ""
		return nil
	})
	return err
}

func lastSync(records []*state.Record, root string) (last time.Time) {
	for _, r := range records {
		if n := len(r.History); r.Root == root && n > 0 && r.History[n-1].At.After(last) {
			last = r.History[n-1].At
		}
	}
	return last
}

// projectSafeguards returns each project's sync windows and deletion guard, to store in the root's record so that "apply
// --override" obeys them too. A project that is invalid, or may be missing because of a load error, keeps its values from last.
func projectSafeguards(f *fleet.Fleet, last []state.Project) []state.Project {
	projects := map[string]state.Project{}
	for _, p := range last {
		if current := f.Projects[p.Name]; f.Isolation().MayHideProjects() || (current != nil && current.Findings.Failed()) {
			projects[p.Name] = p
		}
	}
	for name, p := range f.Projects {
		if _, kept := projects[name]; !kept || (!p.Findings.Failed() && !p.Implicit) {
			projects[name] = state.Project{Name: name, Spec: api.ProjectSpec{SyncWindows: p.Spec.SyncWindows, DeletionGuard: p.Spec.DeletionGuard}}
		}
	}
	return slices.SortedFunc(maps.Values(projects), func(a, b state.Project) int { return strings.Compare(a.Name, b.Name) })
}
