package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

// admission checks that Applications, ApplicationSets and AppProjects stay within what their projects permit.
type admission struct {
	fleet *Fleet
	repos *repositories
}

// checkDeclaration returns an error if the parent application may not declare d, as when a tenant declares an AppProject.
func (a admission) checkDeclaration(parent *App, d *declaration) finding.List {
	namespace := cmp.Or(d.key.Namespace, a.fleet.ArgoNamespace)
	if d.project != nil && namespace != a.fleet.ArgoNamespace {
		return finding.List{a.outsideArgoNamespace(d.Unpack(), "move it there")}
	}
	if parent == a.fleet.Root {
		return nil
	}
	if parent.depth() >= maxDepth {
		return finding.List{finding.In(d.Unpack(), nil, "is nested deeper than the limit of %d applications", maxDepth)}
	}
	key := d.key
	key.Namespace = namespace
	project := parent.Project
	if list := project.Forbids(api.Destination{Name: api.HomeName}, key); list != "" {
		f := finding.In(d.Unpack(), nil, "project %s may not declare it in namespace %s", project.Name, namespace)
		return finding.List{f.WithFix("declare it in the root, or change the project's %s", list)}
	}
	// The declaration may name any project if the parent's project is trusted (it delegates), or if the declaration is outside
	// Argo CD's namespace. In that case admit later checks the named project's sourceNamespaces, as Argo CD does.
	if project.delegates(a.fleet.ArgoNamespace) || namespace != a.fleet.ArgoNamespace {
		return nil
	}
	fix := "declare it in the root, or set delegates: true in project " + project.Name
	if d.project != nil {
		return finding.List{finding.In(d.Unpack(), nil, "project %s may not declare projects", project.Name).WithFix("%s", fix)}
	}
	if d.application != nil && cmp.Or(d.application.Spec.Project, api.DefaultProject) != project.Name {
		f := finding.In(d.Unpack(), object.At("spec", "project"), "must be %s, like that of the application which declares it", project.Name)
		return finding.List{f.WithFix("%s", fix)}
	}
	return nil
}

func (a admission) outsideArgoNamespace(o object.Object, fix string) finding.Finding {
	return finding.In(o, object.At("metadata", "namespace"), "is not Argo CD's namespace, %s", a.fleet.ArgoNamespace).
		WithFix("pass --argocd-namespace %s, or %s", o.GetNamespace(), fix)
}

// admit checks an application's namespace, sources and destination against its project.
func (a admission) admit(app *App) finding.List {
	fail := func(path object.Path, fix, format string, args ...any) finding.Finding {
		return finding.In(app.Declaration(), path, format, args...).WithFix("%s", fix)
	}
	if app.Project == nil {
		fix := finding.Suggest(app.ProjectName(), slices.Collect(maps.Keys(a.fleet.Projects)), "add its AppProject to the root")
		return finding.List{fail(object.At("spec", "project"), fix, "project %s is not declared", app.ProjectName())}
	}
	if app.Project.Findings.Failed() {
		f := fail(object.At("spec", "project"), "", "project %s cannot be used: %s", app.ProjectName(), app.Project.Findings.Summary())
		if app == a.fleet.Root {
			f.Field = "" // a Root object has no spec.project
		}
		return finding.List{f}
	}
	if app == a.fleet.Root {
		return nil
	}
	var findings finding.List
	if namespace := cmp.Or(app.Metadata.Namespace, a.fleet.ArgoNamespace); namespace != a.fleet.ArgoNamespace && !app.Project.permitsSourceNamespace(namespace) {
		f := a.outsideArgoNamespace(app.Declaration(), "add it to the sourceNamespaces of project "+app.ProjectName())
		if parent := app.Parent.Project; app.Spec.Project == "" && parent != nil && parent.permitsSourceNamespace(namespace) {
			f = f.WithFix("set spec.project, for instance to %s", parent.Name)
		}
		findings = append(findings, f)
	}
	project, to := app.Project, app.Spec.Destination
	for i, from := range app.Spec.AllSources() {
		if !a.repos.permits(project, from.RepoURL) {
			app.usesForbiddenRepo = true
			findings = append(findings, fail(sourcePath(app.Spec, i).Field("repoURL"), "see the project's sourceRepos",
				"project %s does not permit the repository %s", project.Name, giturl.Redact(from.RepoURL)))
		}
	}
	if project.Spec.PermitOnlyProjectScopedClusters && app.Cluster.Project != project.Name && !app.Cluster.Guessed {
		findings = append(findings, fail(object.At("spec", "destination"), "set project in the cluster's Secret",
			"project %s permits only its own clusters", project.Name))
	}
	if !project.PermitsDestination(to) {
		findings = append(findings, fail(object.At("spec", "destination"), "see the project's destinations",
			"project %s does not permit namespace %q on %s", project.Name, to.Namespace, to.Cluster()))
	} else if _, ok := project.ServiceAccount(to); !ok {
		findings = append(findings, fail(object.At("spec", "destination"), "add one to the project's destinationServiceAccounts",
			"project %s has no service account for it", project.Name))
	}
	return findings
}

// recheck checks an application against its project once all projects are known, and adds any errors to the application.
// The project may have changed since the application was rendered.
func (a admission) recheck(app *App) {
	admitted := app.admittedBy != nil && app.admittedBy == app.Project && !app.Project.Findings.Failed()
	if !admitted && (app.rendered != nil || !app.Failed()) {
		app.report(a.admit(app)...)
	}
	// Check cluster.inClusterEnabled only now, after rendering, because this application may be the one that declares argocd-cm.
	if why := a.fleet.Config.Refuses(app.Spec.Destination); why != "" && app != a.fleet.Root {
		app.report(finding.In(app.Declaration(), object.At("spec", "destination"), "is the management cluster, and %s", why).WithFix("choose another cluster, or remove that key"))
	}
}
