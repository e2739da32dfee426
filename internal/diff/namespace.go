package diff

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// namespacePlanner plans the Namespaces that an application creates without declaring them. They are never tracked or pruned.
type namespacePlanner struct {
	*subject
	target Target
	report reporter
}

// implicitNamespaces returns the Namespaces that an application creates without declaring them:
// its destination namespace if it has CreateNamespace=true, and the Argo CD namespace if it is the root and has objects there.
func implicitNamespaces(f *fleet.Fleet, app *fleet.App) (refs []object.Ref) {
	if app.Spec.SyncPolicy.SyncOptions.Is("CreateNamespace") {
		refs = append(refs, object.NamespaceRef(app.Namespace()).At(app.Site))
	}
	argo := object.NamespaceRef(f.ArgoNamespace)
	if app == f.Root && !slices.Contains(refs, argo) && slices.ContainsFunc(app.Index().Refs, func(ref object.Ref) bool { return ref.Namespace == argo.Name }) {
		refs = append(refs, argo)
	}
	return refs
}

func (p namespacePlanner) appendSteps(ctx context.Context, steps []Step) []Step {
	for _, ref := range implicitNamespaces(p.fleet, p.app) {
		if p.lifecycle != Declared || slices.ContainsFunc(steps, func(s Step) bool { return s.Key == ref.Key }) {
			continue
		}
		step := Step{Action: Create, Ref: ref, Stage: Stage{Phase: Prepare}, Desired: ref.Stub(), Untracked: true, Reason: "CreateNamespace=true"}
		step.After = step.Desired
		if ref.Name != p.app.Namespace() {
			step.Reason = "it is the Argo CD namespace"
		}
		needed := isAbsent(ctx, p.target, ref)
		if p.managesMetadata(ref) {
			needed = p.addMetadata(ctx, &step)
		}
		if needed {
			p.checkPermitted(ref)
			steps = append(steps, step)
		}
	}
	return steps
}

// managesMetadata reports whether this application is the one that sets a Namespace's labels and annotations.
// Only one may: the application that declares the Namespace, or else the first that has managedNamespaceMetadata.
func (p namespacePlanner) managesMetadata(ref object.Ref) bool {
	own := p.app.Spec.SyncPolicy.ManagedNamespaceMetadata
	if own == nil {
		return false
	}
	manager, creators := p.app, p.index.namespaceCreators(ref.Key)
	if i := slices.IndexFunc(creators, func(app *fleet.App) bool { return app.Spec.SyncPolicy.ManagedNamespaceMetadata != nil }); i >= 0 {
		manager = creators[i]
	}
	if first, declared := p.index.firstClaim(ref.Key, nil); declared {
		manager = first.app
	}
	if manager.Name != p.name && !reflect.DeepEqual(manager.Spec.SyncPolicy.ManagedNamespaceMetadata, own) {
		p.report.add(finding.In(p.app.Declaration(), object.At("spec", "syncPolicy", "managedNamespaceMetadata"),
			"has no effect: application %s describes %s", manager.Name, ref).As(finding.Warning))
	}
	return manager.Name == p.name
}

// addMetadata puts managedNamespaceMetadata into a step, and reports whether the step changes anything.
func (p namespacePlanner) addMetadata(ctx context.Context, s *Step) bool {
	metadata := p.app.Spec.SyncPolicy.ManagedNamespaceMetadata
	s.Desired.SetLabels(metadata.Labels)
	s.Desired.SetAnnotations(metadata.Annotations)
	var err error
	if s.Live, err = p.target.Get(ctx, s.Ref); err == nil && s.Live != nil {
		s.Action, s.Reason = Update, "managedNamespaceMetadata"
		proposal := target.Proposal{Site: s.Site(), Desired: s.Desired, Live: s.Live, As: p.as, Predecessors: target.Predecessors{Managers: argoManagers()}}
		s.Prediction, err = predict(ctx, p.target, proposal)
	}
	if err != nil {
		p.report.failf("%s: %v", s.Ref, err)
	}
	return err == nil && !target.Same(s.After, s.Live)
}

func (p namespacePlanner) checkPermitted(ref object.Ref) {
	app, at := p.app, object.At("spec", "syncPolicy", "syncOptions")
	if list := app.Project.Forbids(app.Spec.Destination, ref.Key); list != "" {
		p.report.add(finding.In(app.Declaration(), at, "project %s does not permit creating %s", app.Project.Name, ref).
			WithFix("create the namespace by other means, or see the project's %s", list))
	}
	if why := app.Cluster.Forbids(ref.Key); why != "" {
		p.report.add(finding.In(app.Declaration(), at, "%s cannot be written: %s", ref, why))
	}
}

// IsBare reports whether a step creates an undeclared Namespace, as for CreateNamespace=true, with no labels or annotations.
func (s Step) IsBare() bool {
	metadata, _, _ := unstructured.NestedFieldNoCopy(s.Desired.Object, "metadata")
	return s.Untracked && s.Live == nil && len(metadata.(map[string]any)) == 1
}
