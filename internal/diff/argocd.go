package diff

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// argoCD detects conflicts with an Argo CD that runs in the same cluster, as during a migration.
type argoCD struct {
	fleet  *fleet.Fleet
	target Target
	lister *namespaceLister

	// absent is set once the cluster is known to lack Argo CD's CRD.
	absent atomic.Bool
}

func argoManagers() []string { return []string{"argocd-controller", "argocd-application-controller"} }

func argoApplication(namespace, name string) object.Ref {
	return object.Ref{Key: object.Key{Group: "argoproj.io", Kind: "Application", Namespace: namespace, Name: name}, Version: "v1alpha1"}
}

func argoController(namespace string) object.Ref {
	return object.Ref{Key: object.Key{Group: "apps", Kind: "StatefulSet", Namespace: namespace, Name: "argocd-application-controller"}, Version: "v1"}
}

// formerManagers returns the field managers, such as Argo CD, whose fields our write takes over.
// kubectl is included only if no root owns the object yet. Fields that kubectl sets after that are a person's deliberate additions.
func formerManagers(f *fleet.Fleet, options api.SyncOptions, live *unstructured.Unstructured) target.Predecessors {
	from := target.Predecessors{Managers: append(argoManagers(), target.DeploymentTools()...), Label: f.Config.Tracking.Label}
	if ownerOf(live).Root == "" && options.Value("ClientSideApplyMigration") != "false" {
		from.Managers = append(from.Managers, "kubectl-client-side-apply")
	}
	return from
}

// check adds a finding if Argo CD still syncs any of the steps' objects automatically.
// For a manual sync, it also returns a Keep step for each object that Argo CD left unpruned.
func (a *argoCD) check(ctx context.Context, s *subject, steps []Step, report reporter) []Step {
	var owners []string
	for _, step := range steps {
		if owner := a.ownerOf(step.Live); owner != "" && !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	reportConflict := func(instance string) *unstructured.Unstructured {
		app, err := a.application(ctx, instance)
		if err != nil && slices.Contains(owners, instance) { // Argo CD may still sync these objects, so do not take them over
			report.failf("check whether Argo CD still syncs application %s: %v", instance, err)
		}
		if !a.syncsAutomatically(ctx, app) {
			return app
		}
		f := finding.At(object.Position{}, "Argo CD still syncs application %s automatically", app.GetName()).WithFix(
			"to go on, scale its controller to 0, or run: kubectl -n %s annotate application %s %s=true", app.GetNamespace(), app.GetName(), api.SkipAnnotation)
		if s.options.Preview {
			f.Severity = finding.Warning
		}
		report.add(f)
		return app
	}
	own := reportConflict(s.name)
	for _, owner := range owners {
		if owner != s.name {
			reportConflict(owner)
		}
	}
	if s.options.Manual && s.lifecycle == Declared && (own != nil || slices.Contains(owners, s.name)) {
		return slices.DeleteFunc(a.unpruned(ctx, s, own, report), func(left Step) bool {
			return slices.ContainsFunc(steps, func(planned Step) bool { return planned.Key == left.Key })
		})
	}
	return nil
}

// ownerOf returns the name of the Argo CD application that tracks a live object.
// It returns "" if there is none, or we have taken the object over.
func (a *argoCD) ownerOf(live *unstructured.Unstructured) string {
	if live == nil || object.Annotation(live, object.RootAnnotation) != "" || len(live.GetOwnerReferences()) > 0 {
		return ""
	}
	// Controllers and charts set the tracking label too, so the label counts only if Argo CD has written the object.
	wrote := slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return slices.Contains(argoManagers(), e.Manager) })
	if app := ownerOf(live).App; app != "" || !wrote {
		return app
	}
	return object.Label(live, a.fleet.Config.Tracking.Label)
}

// application returns Argo CD's live Application, or nil if it is absent or RBAC hides it. instance is "name" or "namespace_name".
func (a *argoCD) application(ctx context.Context, instance string) (live *unstructured.Unstructured, _ error) {
	if a.absent.Load() {
		return nil, nil
	}
	ref := argoApplication(a.fleet.ArgoNamespace, instance)
	if namespace, name, qualified := strings.Cut(instance, "_"); qualified {
		ref = argoApplication(namespace, name)
	}
	installed, err := a.target.Serves(ctx, ref)
	if installed {
		live, err = a.target.Get(ctx, ref)
	} else if err == nil {
		a.absent.Store(true)
	}
	if errors.Is(err, target.ErrDenied) {
		return nil, nil
	}
	return live, err
}

func (a *argoCD) syncsAutomatically(ctx context.Context, app *unstructured.Unstructured) bool {
	if app == nil || api.Skips(app.GetAnnotations()) {
		return false
	}
	automated, _ := object.At("spec", "syncPolicy", "automated").Get(app.Object)
	if enabled, _ := object.At("enabled").Get(automated); automated == nil || enabled == false {
		return false
	}
	if controller, _ := a.target.Get(ctx, argoController(a.fleet.ArgoNamespace)); controller != nil {
		replicas, set, _ := unstructured.NestedInt64(controller.Object, "spec", "replicas")
		return !set || replicas != 0
	}
	return true
}

// unpruned returns a step for each object that Argo CD tracks under the application's name, and that no application declares.
func (a *argoCD) unpruned(ctx context.Context, s *subject, app *unstructured.Unstructured, report reporter) (steps []Step) {
	site := s.app.Site
	present, err := a.lister.list(ctx, site, s.app.Namespace())
	if err != nil {
		report.warnf("cannot look for what Argo CD has left: %v", err)
	}
	for _, ref := range statusResources(app) {
		if !s.index.isDeclared(ref.At(site).Key) {
			if live, _ := a.target.Get(ctx, ref.At(site)); live != nil { // these steps are only shown to the user, so a failed read does no harm
				present = append(slices.Clip(present), live)
			}
		}
	}
	seen := map[object.Key]bool{}
	for _, u := range present {
		ref := object.RefOf(u).At(site)
		// A child's live Application is no leftover, and deleting it would make Argo CD delete its workloads.
		if a.ownerOf(u) == s.name && isManaged(u) && !fleet.IsDeclaration(object.New(u.Object, nil)) && !s.index.isDeclared(ref.Key) && !seen[ref.Key] {
			seen[ref.Key] = true
			steps = append(steps, Step{Action: Keep, Ref: ref, Stage: Stage{Phase: Sync}, Reason: "Argo CD left it unpruned; declare it, or delete it by hand"})
		}
	}
	return steps
}

// statusResources returns status.resources of Argo CD's Application, which may be nil.
func statusResources(app *unstructured.Unstructured) (refs []object.Ref) {
	if app != nil {
		listed, _ := object.At("status", "resources").Get(app.Object)
		encoded, _ := json.Marshal(listed)
		_ = json.Unmarshal(encoded, &refs) // a status that cannot be decoded yields no resources
	}
	return refs
}
