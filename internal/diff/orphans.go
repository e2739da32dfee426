package diff

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// Orphans reports the objects in an application's namespace that belong to no application, if the project sets orphanedResources.
func (p *Planner) Orphans(ctx context.Context, app *fleet.App) finding.List {
	config, namespace := app.Project.Spec.OrphanedResources, app.Namespace()
	if config == nil {
		return nil
	}
	present, err := p.lister.list(ctx, app.Site, namespace)
	if err != nil {
		return finding.List{finding.At(object.Position{}, "cannot look for orphans in namespace %s: %v", namespace, err).As(finding.Warning)}
	}
	severity := finding.Notice
	if config.Warn {
		severity = finding.Warning
	}
	ignored := slices.Concat(config.Ignore, []api.Kind{{Kind: "ServiceAccount", Name: "default"}, {Kind: "ConfigMap", Name: "kube-root-ca.crt"}})
	if namespace == "default" {
		ignored = append(ignored, api.Kind{Kind: "Service", Name: "kubernetes"}, api.Kind{Group: "discovery.k8s.io", Name: "kubernetes"})
	}
	var findings finding.List
	for _, u := range present {
		key := object.RefOf(u).At(app.Site).Key
		if !fleet.Selects(ignored, key) && app.Project.Forbids(app.Spec.Destination, key) == "" && !p.index.isDeclared(key) && !p.hasOwner(ctx, u) {
			findings = append(findings, finding.Finding{Severity: severity, Object: key.String(), Message: "is an orphan: it belongs to no application"})
		}
	}
	return findings.Sorted()
}

func (p *Planner) hasOwner(ctx context.Context, u *unstructured.Unstructured) bool {
	if len(u.GetOwnerReferences()) > 0 || state.IsStateObject(u) {
		return true
	}
	owner := object.OwnerOf(u)
	if owner.Root == "" {
		return false
	}
	record, err := p.records.Get(ctx, owner)
	return err != nil || record.Exists()
}

// namespaceLister lists each namespace once for a planner. A failed listing is tried again.
type namespaceLister struct {
	target Target
	lists  memo.Map[object.Ref, []*unstructured.Unstructured]
}

func (l *namespaceLister) list(ctx context.Context, site object.Site, namespace string) ([]*unstructured.Unstructured, error) {
	return l.lists.Try(object.NamespaceRef(namespace).At(site), func() ([]*unstructured.Unstructured, error) {
		return l.target.ListMetadata(ctx, site, namespace)
	})
}

// listCluster lists each object on a cluster once. It lists one namespace separately too,
// because credentials that are limited to a namespace find nothing in a cluster-wide list.
func (l *namespaceLister) listCluster(ctx context.Context, site object.Site, namespace string) ([]*unstructured.Unstructured, error) {
	everywhere, err := l.list(ctx, site, "")
	if err != nil {
		return nil, err
	}
	inNamespace, err := l.list(ctx, site, namespace)
	elsewhere := slices.DeleteFunc(slices.Clone(everywhere), func(u *unstructured.Unstructured) bool { return u.GetNamespace() == namespace })
	return append(elsewhere, inNamespace...), err
}
