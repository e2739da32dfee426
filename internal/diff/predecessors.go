package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// removedApps describes the applications that are recorded and not declared. With --adopt, that includes those of other roots.
type removedApps struct {
	// bySource finds them by their sourceKey, and bySuccessor by the name of an application that declares any of their objects.
	bySource, bySuccessor map[string][]object.Owner
	// withStep lists, for each ApplicationSet of this root, its removed members that have a step of a rollout.
	withStep map[string][]*state.Summary
}

// sourceKey identifies where an application's objects come from, and where they go.
func sourceKey(d state.Declaration) string {
	return fmt.Sprintf("%q", routeTo(d.Site, d.Application.Spec))
}

func (r *recordReader) removedApps(ctx context.Context) *removedApps {
	if known := r.removed.Load(); known != nil {
		return known
	}
	removed := &removedApps{bySource: map[string][]object.Owner{}, bySuccessor: map[string][]object.Owner{}, withStep: map[string][]*state.Summary{}}
	f, stored := r.index.fleet, r.stored(ctx)
	var names []string
	for _, s := range stored.Summaries(f.Identity) {
		if f.App(s.Name) != nil {
			continue
		}
		names = append(names, s.Name)
		if s.Set != "" && s.Step > 0 {
			removed.withStep[s.Set] = append(removed.withStep[s.Set], s)
		}
	}
	removed.add(r.index, r.load(ctx, f.Identity, names))
	for _, root := range stored.Roots() {
		if r.adopt && root != f.Identity {
			removed.add(r.index, r.load(ctx, root, stored.Names(root)))
		}
	}
	if !r.report.failed() {
		r.removed.Store(removed)
	}
	return removed
}

func (x *removedApps) add(index *fleetIndex, records []*state.Record) {
	for _, record := range records {
		key := sourceKey(record.Declaration)
		x.bySource[key] = append(x.bySource[key], record.Owner())
		for _, ref := range record.Inventory {
			for _, successor := range index.declaredBy(ref.Key) {
				x.bySuccessor[successor] = append(x.bySuccessor[successor], record.Owner())
			}
		}
	}
}

// predecessors returns the records that an application had under a former name or, with --adopt, in another root.
// Such a record has the same sources and destination, or lists an object that the application declares. This root's come first.
func (r *recordReader) predecessors(ctx context.Context, app *fleet.App) (records []*state.Record) {
	removed, identity := r.removedApps(ctx), r.index.fleet.Identity
	if len(removed.bySource) == 0 {
		return nil
	}
	owners := slices.Concat(removed.bySource[sourceKey(DeclarationOf(r.index.fleet, app))], removed.bySuccessor[app.Name])
	otherRoot := func(o object.Owner) string { return strings.TrimPrefix(o.Root+"\x00", identity+"\x00") }
	slices.SortFunc(owners, func(a, b object.Owner) int {
		return cmp.Or(cmp.Compare(otherRoot(a), otherRoot(b)), cmp.Compare(a.App, b.App))
	})
	for _, owner := range slices.Compact(owners) {
		records = append(records, r.load(ctx, owner.Root, []string{owner.App})...)
	}
	return records
}
