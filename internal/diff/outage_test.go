package diff

import (
	"context"
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// outage is a cluster on which Argo CD syncs every application. Its requests fail while an error is set.
type outage struct {
	Target
	discovery, read error
}

func (o *outage) Serves(context.Context, object.Ref) (bool, error) {
	return o.discovery == nil, o.discovery
}

func (o *outage) Get(_ context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	if o.read != nil {
		return nil, o.read
	}
	live := ref.Stub()
	live.Object["spec"] = map[string]any{"syncPolicy": map[string]any{"automated": map[string]any{}}}
	return live, nil
}

func (o *outage) ListMetadata(context.Context, object.Site, string) ([]*unstructured.Unstructured, error) {
	return nil, o.read
}

func TestAFailedReadTakesNothingFromArgoCD(t *testing.T) {
	timeout := errors.New("timeout")
	tracked := configMapStep(Update, "a", 0, nil)
	tracked.Live.SetAnnotations(map[string]string{"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/a"})
	for name, c := range map[string]struct {
		cluster outage
		steps   []Step
		fails   bool
	}{
		"discovery fails":      {outage{discovery: timeout}, []Step{tracked}, true},
		"the read fails":       {outage{read: timeout}, []Step{tracked}, true},
		"RBAC denies the read": {outage{read: target.ErrDenied}, []Step{tracked}, false},
		"it tracks nothing":    {outage{discovery: timeout}, nil, false},
	} {
		s := shopSubject()
		s.fleet.Config = &fleet.Config{}
		argo := &argoCD{fleet: s.fleet, target: &c.cluster}
		check := func() (findings finding.List) {
			argo.check(t.Context(), s, c.steps, reporter{"shop", &findings})
			return findings
		}
		if findings := check(); findings.Failed() != c.fails {
			t.Errorf("%s: got %v, want a failure: %t", name, findings, c.fails)
		}
		c.cluster = outage{}
		if got := check().Summary(); !strings.Contains(got, "shop automatically") {
			t.Errorf("after %s: got %q, want the conflict", name, got)
		}
	}
}

func TestAFailedListingIsTriedAgain(t *testing.T) {
	cluster := &outage{read: errors.New("timeout")}
	lister := &namespaceLister{target: cluster}
	if _, err := lister.list(t.Context(), object.Site{}, "shop"); err == nil {
		t.Error("the outage was not reported")
	}
	cluster.read = nil
	if _, err := lister.list(t.Context(), object.Site{}, "shop"); err != nil {
		t.Errorf("after the outage: %v", err)
	}
}
