package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/reconciler/reconciler/internal/base/tags"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source"
)

// heads holds the snapshot that each repository and revision gave in one load.
type heads map[repositoryKey]head

type head struct {
	snapshot *source.Snapshot
	err      error
}

// rootKey stands for the root's own revision, which is read as no project.
func rootKey() repositoryKey { return repositoryKey{url: "."} }

// current returns the snapshot that a key gives now, or else the one that it gave when an application was rendered.
func (h heads) current(key repositoryKey, rendered *source.Snapshot) *source.Snapshot {
	return cmp.Or(h[key].snapshot, rendered)
}

// reopen opens all that an earlier load did, and returns the tags of the inputs that have changed since.
// known is false if more than files may have changed, or if the changes cannot be listed.
func (r *repositories) reopen(ctx context.Context, earlier heads) (changed []tags.Tag, known bool) {
	keys := slices.Collect(maps.Keys(earlier))
	opened := holdsForAll(keys, func(key repositoryKey) bool {
		if key != rootKey() {
			_, _ = r.open(ctx, key.project, key.url, key.revision) // the result is noted in r.heads
		}
		return true
	})
	if !opened {
		return nil, false
	}
	type move struct {
		repo     string
		from, to object.Commit
	}
	seen := map[move]bool{}
	for key, now := range r.currentHeads() {
		before := earlier[key]
		if before.err != nil || now.err != nil {
			if before.err == nil || now.err == nil || before.err.Error() != now.err.Error() {
				return nil, false
			}
			continue
		}
		if before.snapshot.HidesBranch != now.snapshot.HidesBranch {
			return nil, false
		}
		m := move{now.snapshot.Repo, before.snapshot.Commit, now.snapshot.Commit}
		if seen[m] {
			continue
		}
		seen[m] = true
		more, known := now.snapshot.ChangedSince(before.snapshot)
		if !known {
			return nil, false
		}
		changed = append(changed, more...)
	}
	return changed, true
}

// commits lists the commits that the heads are at, in order.
func (h heads) commits() (ids []string) {
	for _, at := range h {
		if at.snapshot != nil {
			ids = append(ids, at.snapshot.Commit.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// CommitOf returns the revision that an application's objects are at. For one that was rebuilt from its record, that is the root's.
func (f *Fleet) CommitOf(app *App) object.Commit {
	if app.declaration == nil {
		return f.Commit
	}
	for _, read := range app.reads {
		if now := f.heads[read.key].snapshot; now != nil && read.Commit != "" && read.Commit == app.commit.ID && !app.Pending() {
			return now.Commit
		}
	}
	return app.commit
}

// WasRead reports whether a load has tried to fetch the application's sources.
func (a *App) WasRead() bool { return len(a.reads) > 0 }

// Reads returns the result of fetching each of an application's sources.
func (f *Fleet) Reads(app *App) []Read {
	reads := slices.Clone(app.reads)
	for i, read := range reads {
		if now := f.heads[read.key].snapshot; now != nil && read.Commit != "" {
			reads[i].Commit, reads[i].CommitTime = now.Commit.ID, now.CommitTime
		}
	}
	return reads
}
