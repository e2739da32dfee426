package diff

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
	"github.com/reconciler/reconciler/internal/policy/ignore"
)

// comparer compares a declared object with the live object, from the cache or by a dry run.
type comparer struct {
	index  *fleetIndex
	target Target
	cache  *Cache
}

type comparison struct {
	// desired is nil if a write would change nothing.
	desired *unstructured.Unstructured
	target.Prediction
}

// dryRunRequest is a comparison that the cache cannot answer.
type dryRunRequest struct {
	cache    *appCache
	key      object.Key
	proposal target.Proposal
	ignored  *ignore.Fields
	entry    cacheEntry
	// wasInSync says that the last comparison found no difference, and that neither ignoreDifferences nor Replace=true applies to the object.
	wasInSync bool
}

// lookup returns the cached comparison of an object or, if there is none, a request to pass to dryRun.
// The caller sets proposal.Live and proposal.As, and lookup adds the object to write.
func (c comparer) lookup(ctx context.Context, declared claim, proposal target.Proposal, onWait func()) (comparison, *dryRunRequest, error) {
	key, live := declared.object.Key(), proposal.Live
	cache := c.cache.forApp(c.index.fleet, declared.app, proposal.As)
	last, cached := cache.get(key)
	cached = cached && proposal.NoDryRunReason == "" && live != nil
	if cached && last.render == declared.app.Digest && last.resourceVersion == live.GetResourceVersion() && last.resourceVersion != "" {
		return last.comparison(), nil, nil
	}
	r, err := c.newRequest(ctx, declared, proposal, cache, onWait)
	if err != nil || live == nil {
		return comparison{}, r, err
	}
	sameLive := cached && r.entry.live == last.live
	if sameLive && r.entry.desired == last.desired {
		r.entry.result = last.result
		cache.put(key, r.entry)
		return last.comparison(), nil, nil
	}
	r.wasInSync = last.live != (hash{}) && last.comparison().desired == nil && r.ignored == nil && !r.proposal.Replace
	r.proposal.Edited = sameLive && r.wasInSync
	return comparison{}, r, nil
}

// newRequest prepares the dry run of a declared object, without looking for a cached result.
func (c comparer) newRequest(ctx context.Context, declared claim, proposal target.Proposal, cache *appCache, onWait func()) (_ *dryRunRequest, err error) {
	f, key, live := c.index.fleet, declared.object.Key(), proposal.Live
	ignored := slices.Concat(declared.app.Ignore, f.Config.Ignore).For(key, f.Workers, onWait)
	options := declared.app.Spec.SyncPolicy.SyncOptions.With(declared.object.Unstructured)
	ours := ownerOf(live) == c.index.owner(declared.app.Name)
	proposal.Site = declared.object.Site
	proposal.Replace = ours && options.Is("Replace")
	proposal.Predecessors = formerManagers(f, options, live)
	proposal.Desired = desiredObject(f, declared, live)
	proposal.Autoscaled = c.index.isAutoscaled(key)
	// When an application takes an object over, ignored fields keep their live values even without RespectIgnoreDifferences.
	if options.Is("RespectIgnoreDifferences") || (!ours && !key.IsCRD()) {
		proposal.Desired, err = ignored.Respect(ctx, proposal.Desired, live, append(slices.Clip(proposal.Predecessors.Managers), target.Manager)...)
	}
	r := &dryRunRequest{cache: cache, key: key, proposal: proposal, ignored: ignored}
	if err == nil && live != nil {
		r.entry = cacheEntry{desired: hashOf(proposal.Desired.Object), live: hashLive(live), render: declared.app.Digest, resourceVersion: live.GetResourceVersion()}
	}
	return r, err
}

// dryRun asks the target to predict the write, and caches a result that the API server has confirmed.
func (c comparer) dryRun(ctx context.Context, r *dryRunRequest) (comparison, error) {
	prediction, err := predict(ctx, c.target, r.proposal)
	if err != nil {
		return comparison{desired: r.proposal.Desired}, err
	}
	result := comparison{desired: cmp.Or(prediction.Instead, r.proposal.Desired), Prediction: prediction}
	if r.proposal.Live == nil {
		return result, nil
	}
	compared, err := r.ignored.Compare(ctx, r.proposal.Live, prediction.After)
	if compared.Same && (len(prediction.Immutable) == 0 || r.ignored != nil) {
		result = comparison{Prediction: target.Prediction{LocalReason: prediction.LocalReason, Claim: prediction.Claim, Additions: prediction.Additions}}
	}
	if result.desired != nil || len(result.Additions) > 0 || !result.Claim.IsEmpty() {
		r.entry.result = &result
	}
	if prediction.LocalReason == "" && !prediction.DryRunSkipped && len(prediction.Displaces) == 0 && err == nil {
		r.cache.put(r.key, r.entry)
	}
	return result, err
}

// compare compares one object, from the cache or by a dry run.
// It impersonates the service account of the application that declares the object.
func (c comparer) compare(ctx context.Context, declared claim, live *unstructured.Unstructured, onWait func()) (comparison, error) {
	as := ""
	if declared.app.Project != nil {
		as, _ = declared.app.Project.ServiceAccount(declared.app.Spec.Destination)
	}
	result, request, err := c.lookup(ctx, declared, target.Proposal{Live: live, As: as}, onWait)
	if request == nil || err != nil {
		return result, err
	}
	return c.dryRun(ctx, request)
}

func predict(ctx context.Context, t Target, p target.Proposal) (target.Prediction, error) {
	result := t.Plan(ctx, target.Batch{Proposals: []target.Proposal{p}})[0]
	return result.Prediction, result.Err
}
