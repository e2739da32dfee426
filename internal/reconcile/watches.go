package reconcile

import (
	"context"
	"maps"
	"slices"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// Watches counts the controller's watches, on all clusters.
func (c *Controller) Watches() int { return c.engine.pool.Watches() }

// watchUsage works out which watches the controller still needs, from the declared objects and the inventories.
// It cannot go by recent reads: an application that is in sync reads nothing, but still needs its watches to detect drift.
type watchUsage struct {
	controller *Controller
	// fleet and recorded are what the last collect saw, so that only changed applications are scanned.
	fleet    *fleet.Fleet
	recorded map[*state.Summary]bool
	// users counts the applications and records that need each watch.
	users map[kube.Use]int
}

// collect returns the watches that are needed. It includes other replicas' applications, since every replica shows the health of all.
func (u *watchUsage) collect(ctx context.Context) (func(kube.Use) bool, error) {
	f := u.controller.snapshot.Load().Fleet
	stored, err := u.controller.engine.store.Index(ctx)
	if err != nil {
		return nil, err
	}
	if u.users == nil {
		u.users = map[kube.Use]int{}
	}
	for was, is := range fleet.Changes(u.fleet, f) {
		u.count(declaredUses(is), 1)
		u.count(declaredUses(was), -1)
	}
	recorded := make(map[*state.Summary]bool, len(u.recorded))
	for _, summary := range stored.Summaries(f.Identity) {
		if !u.recorded[summary] {
			u.count(usesOf(summary.Kinds), 1)
		}
		recorded[summary] = true
		delete(u.recorded, summary)
	}
	for summary := range u.recorded {
		u.count(usesOf(summary.Kinds), -1)
	}
	u.fleet, u.recorded = f, recorded
	return func(use kube.Use) bool { return u.users[use] > 0 }, nil
}

func (u *watchUsage) count(uses []kube.Use, n int) {
	for _, use := range uses {
		u.users[use] += n
		if u.users[use] == 0 {
			delete(u.users, use)
		}
	}
}

func declaredUses(app *fleet.App) []kube.Use {
	if app == nil {
		return nil
	}
	refs := slices.AppendSeq(slices.Clone(app.Index().Refs), maps.Values(app.RequiredCRDs))
	for _, spec := range app.Index().Specs {
		refs = append(refs, spec.Reads()...)
		if spec.Connection != nil {
			refs = append(refs, spec.Connection.Secret)
		}
	}
	keys := make([]object.Key, len(refs))
	for i, ref := range refs {
		keys[i] = ref.Key
	}
	// Watch Argo CD's Applications too, to notice if Argo CD syncs an application of the same name.
	argo := kube.Use{Group: "argoproj.io", Kind: "Application", Namespace: app.Metadata.Namespace}
	return append(usesOf(keys), kube.UseOf(object.NamespaceRef(app.Namespace()).At(app.Site).Key), argo)
}

// usesOf returns the watches that some objects need. That includes their Namespaces and CRDs, which a plan also reads.
func usesOf(keys []object.Key) (uses []kube.Use) {
	for _, key := range keys {
		uses = append(uses, kube.UseOf(key), kube.DefinitionOf(key))
		if key.Namespace != "" {
			uses = append(uses, kube.UseOf(key.NamespaceKey()))
		}
	}
	return uses
}
