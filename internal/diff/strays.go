package diff

import (
	"context"
	"slices"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// A stray is an object whose application has lost its record and left Git. Other applications list it, and none deletes it.

// willRecover reports whether an application that has lost its record will find an object again, in its own plan.
func (p pruner) willRecover(ctx context.Context, name string, ref object.Ref) bool {
	app := p.fleet.App(name)
	return app != nil && app.Site == ref.Site() && p.records.get(ctx, name).IsBlank()
}

// mayBeStray reports whether an object of the inventory was applied by another application, which has no record of that.
// A failed read counts as no, since an application can be forgotten while its cluster is down.
func (p pruner) mayBeStray(ctx context.Context, ref object.Ref) bool {
	if !p.records.ownRoot(ctx).LostState {
		return false
	}
	live, _ := p.target.Get(ctx, ref)
	owner := ownerOf(live)
	return owner.App != p.name && isUnrecorded(ctx, p.records, ref.Key, owner)
}

// isListedElsewhere reports whether an application that stays in Git has an object in its inventory.
func (p pruner) isListedElsewhere(ctx context.Context, key object.Key) bool {
	return slices.ContainsFunc(p.records.inNamespace(ctx, key.NamespaceKey()), func(r *state.Record) bool {
		return r.Root == p.fleet.Identity && p.fleet.App(r.Name) != nil && inInventory(r, key)
	})
}
