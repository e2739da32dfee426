package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/model/destination"
	"github.com/reconciler/reconciler/internal/model/generated"
	"github.com/reconciler/reconciler/internal/model/kinds"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
	"github.com/reconciler/reconciler/internal/source/charts"
	"github.com/reconciler/reconciler/internal/source/credentials"
)

// outside is what a load reads besides Git: clusters, stored state, chart repositories and Git providers.
// It notes each answer, so that a later refresh can ask each question once, and not once for each application.
type outside struct {
	// live is nil offline. Reads through it are not noted; see observedLive.
	live     *Live
	objects  argoObjects
	charts   *charts.Client
	waits    waitPolicy
	observed *observations
}

// question identifies something that was asked. site is zero unless a cluster was asked.
type question struct {
	topic    string
	site     object.Site
	argument string
}

// observations holds the answers that a fleet rests on. It is safe for concurrent use.
type observations struct {
	mu      sync.Mutex
	answers map[question]observation
	// inconsistent says that one question has had two answers.
	inconsistent bool
}

type observation struct {
	answer string
	ask    func(context.Context, *outside) string
}

func (o *observations) add(q question, seen observation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if earlier, asked := o.answers[q]; asked {
		o.inconsistent = o.inconsistent || earlier.answer != seen.answer
		return
	}
	o.answers[q] = seen
}

// isUnchanged asks every question again, and reports whether all the answers are the same.
func (o *outside) isUnchanged(ctx context.Context) bool {
	o.observed.mu.Lock()
	all := slices.Collect(maps.Values(o.observed.answers))
	inconsistent := o.observed.inconsistent
	o.observed.mu.Unlock()
	return !inconsistent && holdsForAll(all, func(seen observation) bool { return seen.ask(ctx, o) == seen.answer })
}

// observe asks a question, and notes the answer as identify describes it.
// ask outlives the load, so it must use only the outside that it is given, and hold no application.
func observe[T any](ctx context.Context, o *outside, q question, ask func(context.Context, *outside) (T, error), identify func(T) string) (T, error) {
	describe := func(value T, err error) string {
		if err != nil {
			return "failed: " + err.Error()
		}
		return identify(value)
	}
	value, err := ask(ctx, o)
	o.observed.add(q, observation{describe(value, err), func(ctx context.Context, later *outside) string { return describe(ask(ctx, later)) }})
	return value, err
}

// renew returns a policy like an earlier load's, with this load's deadline.
func (o *outside) renew(policy background.Policy) background.Policy {
	if !policy.Deadline.IsZero() {
		policy.Deadline = o.waits.deadline
	}
	return policy
}

func (o *outside) chart(ctx context.Context, policy background.Policy, ref charts.Ref, access credentials.Access) (*charts.Archive, error) {
	q := question{topic: "chart", argument: fmt.Sprintf("%#v %s %s", ref, access.ID(), policy.Owner)}
	return observe(ctx, o, q, func(ctx context.Context, now *outside) (*charts.Archive, error) {
		ctx, cancel := now.renew(policy).Bound(ctx)
		defer cancel()
		return now.charts.Chart(ctx, ref, access)
	}, func(a *charts.Archive) string { return fmt.Sprint(a.Digest, a.Version, a.Unverified) })
}

func (o *outside) download(ctx context.Context, policy background.Policy, url string, access credentials.Access) ([]byte, error) {
	q := question{topic: "download", argument: fmt.Sprintf("%q %s %s", url, access.ID(), policy.Owner)}
	return observe(ctx, o, q, func(ctx context.Context, now *outside) ([]byte, error) {
		ctx, cancel := now.renew(policy).Bound(ctx)
		defer cancel()
		return now.charts.File(ctx, url, access)
	}, func(content []byte) string { return digest.Of(content).String() })
}

// generator returns the function through which a set's generators report their inputs.
func (o *outside) generator(policy background.Policy) func(key, answer string, ask func(context.Context, background.Policy) string) {
	observed := o.observed
	return func(key, answer string, ask func(context.Context, background.Policy) string) {
		again := func(ctx context.Context, now *outside) string { return ask(ctx, now.renew(policy)) }
		observed.add(question{topic: "generator", argument: key}, observation{answer, again})
	}
}

// observedLive returns the access to clusters and stored state that a load uses, or nil offline.
func (o *outside) observedLive() *Live {
	if o.live == nil {
		return nil
	}
	live := *o.live
	live.Open = func(c destination.Cluster) Cluster { return observedCluster{o, c} }
	if live.Ledgers != nil {
		live.Ledgers = o.ledgers
	}
	return &live
}

func (o *outside) ledgers(ctx context.Context, app object.Owner) (generated.Ledgers, error) {
	ask := func(ctx context.Context, now *outside) (generated.Ledgers, error) { return now.live.Ledgers(ctx, app) }
	return observe(ctx, o, question{topic: "ledgers", argument: fmt.Sprintf("%q", app)}, ask, digestOf)
}

// observedCluster is a Cluster whose answers are noted.
type observedCluster struct {
	outside *outside
	cluster destination.Cluster
}

func observeCluster[T any](ctx context.Context, c observedCluster, topic, argument string, ask func(context.Context, Cluster) (T, error), identify func(T) string) (T, error) {
	cluster := c.cluster
	open := func(ctx context.Context, now *outside) (T, error) { return ask(ctx, now.live.Open(cluster)) }
	return observe(ctx, c.outside, question{topic, cluster.Site, argument}, open, identify)
}

func (c observedCluster) Describe(ctx context.Context, gvk schema.GroupVersionKind) (kinds.Kind, error) {
	ask := func(ctx context.Context, c Cluster) (kinds.Kind, error) { return c.Describe(ctx, gvk) }
	return observeCluster(ctx, c, "describe", gvk.String(), ask, kinds.Kind.Digest)
}

func (c observedCluster) Capabilities(ctx context.Context) (kinds.Capabilities, error) {
	ask := func(ctx context.Context, c Cluster) (kinds.Capabilities, error) { return c.Capabilities(ctx) }
	return observeCluster(ctx, c, "capabilities", "", ask, digestOf)
}

func (c observedCluster) Read(ctx context.Context, ref object.Ref) ([]*unstructured.Unstructured, error) {
	ask := func(ctx context.Context, c Cluster) ([]*unstructured.Unstructured, error) { return c.Read(ctx, ref) }
	return observeCluster(ctx, c, "read", fmt.Sprintf("%#v", ref), ask, digestOf)
}

func (c observedCluster) Peek(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	ask := func(ctx context.Context, c Cluster) (*unstructured.Unstructured, error) { return c.Peek(ctx, ref) }
	return observeCluster(ctx, c, "peek", fmt.Sprintf("%#v", ref), ask, func(u *unstructured.Unstructured) string {
		if u == nil {
			return ""
		}
		return digestOf(target.Content(u))
	})
}
