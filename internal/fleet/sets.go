package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/fleet/appset"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/fleet/settings"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/taint"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/internal/source/credentials"
)

// Set is an ApplicationSet. If its parent may declare AppProjects, its errors are reported on the fleet, and stop only the set's
// applications. Otherwise it is a tenant's set. Its errors then go on its parent, so that the tenant sees them and the root stays valid.
type Set struct {
	Name     string
	Spec     api.SetSpec
	Parent   *App
	Findings finding.List

	declaration *declaration
	object      object.Object
	// secrets holds the encrypted values of the declaration.
	secrets []string
	// opened lists the repositories that the generators have read.
	opened    []openedView
	generated appset.Result
	// pending says that the generators are still running. The field generated then holds the previous load's result.
	pending   bool
	searched  func() []lostfiles.Source
	footprint footprintCache
	// laterProject names the template's project if that was not declared yet when the generators ran.
	laterProject string
}

type openedView struct {
	key  repositoryKey
	view *source.View
}

// Member is the stored record of an application that a set generated earlier.
type Member struct {
	Name string
	// Digest changes with the stored Application.
	Digest string
	// Application loads the stored Application. It is a function because the source settings, such as Helm values,
	// must be read from a Secret. On error, the result lacks those settings.
	Application func(context.Context) (api.Application, error)
}

// GeneratesNothing reports whether the generators succeeded but gave no application, which suggests a mistake.
// It is always false with a pull request generator, since having no open pull requests is normal.
func (s *Set) GeneratesNothing() bool {
	generators, _ := object.At("spec", "generators").Get(s.object.Object)
	text, _ := json.Marshal(generators) // cannot fail: the generators were decoded from JSON
	return s.generated.Complete && len(s.generated.Applications) == 0 && !bytes.Contains(text, []byte(`"pullRequest":`))
}

func (g *graph) declareSets(parent *App) (added []*Set) {
	for _, d := range parent.declarations() {
		if d.set == nil || d.name == "" {
			continue
		}
		name := instanceName(d.key, g.fleet.ArgoNamespace)
		switch earlier, refusal := g.fleet.Sets[name], g.admission.checkDeclaration(parent, d); {
		case earlier != nil && earlier.declaration.SameContent(d.Packed):
		case refusal.Failed():
			g.refuse(parent, refusal...)
		case earlier != nil:
			g.refuse(parent, declaredTwice(d, earlier.object))
		default:
			g.fleet.Sets[name] = newSet(name, parent, d, g.fleet.Config.Sets)
			added = append(added, g.fleet.Sets[name])
		}
	}
	return added
}

func newSet(name string, parent *App, d *declaration, limits settings.SetLimits) *Set {
	set := &Set{Name: name, Spec: d.set.Spec, Parent: parent, Findings: d.findings, declaration: d, object: d.Unpack()}
	set.secrets = object.SecretValues(set.object.Unstructured)
	set.Spec.SyncPolicy = limits.Policy(set.Spec.SyncPolicy)
	if limits.NoRollingSync && set.Spec.Strategy.Type == "RollingSync" {
		set.Spec.Strategy = api.Strategy{}
		set.Findings = slices.Clone(set.Findings)
		set.warn(object.At("spec", "strategy"), "has no effect, since progressive syncs are off",
			`set applicationsetcontroller.enable.progressive.syncs: "true" in `+settings.ParamsName)
	}
	set.searched = sync.OnceValue(set.findSearched)
	return set
}

// setGenerator runs the generators of ApplicationSets, within the limits of each set's parent.
type setGenerator struct {
	expander *appset.Expander
	fleet    *Fleet
	repos    *repositories
	pending  *pendingTracker
	offline  bool
	options  *Options
	outside  *outside
	argo     argoNamespace
}

// generate expands a set. It is safe to call for several sets at once.
func (s *setGenerator) generate(ctx context.Context, set *Set) {
	declared := set.object
	if !set.Findings.Failed() {
		err := crash.Catch(func() { set.generated = s.expander.Expand(ctx, declared, set.Spec, s.environment(ctx, set)) })
		if err != nil {
			set.generated.Findings = finding.List{finding.In(declared, nil, "%v", err)}
		}
		if set.generated.Pending {
			s.pending.keepLastMembers(set)
		}
		set.Findings = slices.Concat(set.Findings, taint.Scrub(set.generated.Findings, set.secrets))
	}
	if set.GeneratesNothing() && !set.pending {
		set.warn(object.At("spec", "generators"), "give no application", "check their paths and selectors")
	}
}

func (s *Set) warn(at object.Path, message, fix string) {
	s.Findings = append(s.Findings, finding.In(s.object, at, "%s", message).WithFix("%s", fix).As(finding.Warning))
}

// environment returns what a set's generators may read. If the set's parent may declare AppProjects, they read any repository, with the
// credentials and signature keys of the template's project. Otherwise they are limited to the parent's project, and get no tokens.
func (s *setGenerator) environment(ctx context.Context, set *Set) appset.Environment {
	config, trusted := s.fleet.Config, s.fleet.Isolation().Trusts(set.Parent)
	environment := appset.Environment{
		Clusters: config.Clusters, Getenv: func(string) string { return "" },
		Value:       func(kind, name, key string) (string, error) { return s.argo.value(ctx, kind, name, key) },
		Token:       func(name, key string) (string, error) { return s.argo.providerToken(ctx, name, key) },
		Credentials: config.Credentials, Options: config.Sets.Generators, Offline: s.offline, Unmerged: s.options.Preview || s.options.Offline,
	}
	if trusted && s.options.Getenv != nil {
		environment.Getenv = s.options.Getenv
	}
	environment.Policy = s.pending.waits.forProject(set.Parent.ProjectName(), trusted)
	environment.Observe = s.outside.generator(environment.Policy)
	project := implicitProject()
	name, _ := object.At("spec", "project").Get(set.Spec.Template)
	if named := s.fleet.Projects[fmt.Sprint(name)]; named != nil {
		project.Name, project.Spec.SignatureKeys = named.Name, named.Spec.SignatureKeys
	} else if trusted {
		set.laterProject = fmt.Sprint(name)
	}
	if !trusted {
		project = set.Parent.Project
		environment.Credentials = credentials.Set{} // a generator could send a token to any server
		environment.Value = func(string, string, string) (string, error) {
			return "", fmt.Errorf("project %s may not read the Argo CD namespace; declare the set in the root", project.Name)
		}
		environment.Token = func(name, key string) (string, error) { return environment.Value("Secret", name, key) }
	}
	environment.Open = func(ctx context.Context, url, revision string) (*source.View, string, error) {
		if !s.repos.permits(project, url) {
			return nil, "", errors.New("project " + project.Name + " does not permit the repository")
		}
		snapshot, err := s.repos.open(ctx, project, url, revision)
		if err != nil {
			return nil, "", err
		}
		view := snapshot.View()
		set.opened = append(set.opened, openedView{repositoryKey{project, url, revision}, view})
		return view, s.repos.baseDir(url), nil
	}
	return environment
}

// refuseUnverified fails each ApplicationSet whose git generators read a repository without a required signature check.
// That happens if the template's project has signatureKeys, but is declared further down the tree than the set.
func (g *graph) refuseUnverified() {
	for _, set := range g.fleet.Sets {
		project := g.fleet.Projects[set.laterProject]
		if project == nil || len(project.Spec.SignatureKeys) == 0 || len(set.generated.Searches) == 0 {
			continue
		}
		f := finding.In(set.object, object.At("spec", "template", "spec", "project"), "has signatureKeys, and is declared too deep to check what the generators read").
			WithFix("declare the project beside the set, or above it")
		g.fleet.report(f)
		g.fleet.markChildrenFailed(set.Parent)
		for _, app := range g.declared {
			if app.Set == set {
				app.report(f)
			}
		}
	}
}

// declareMembers adds the applications that a set generates. It also keeps those that the set generated earlier and no longer
// does, if its sync policy forbids deletion or its generators have not all succeeded.
func (g *graph) declareMembers(ctx context.Context, set *Set) (added []*App) {
	before := g.sets.storedMembers(ctx, set)
	if g.fleet.Config.Sets.DryRun {
		set.warn(nil, "changes no application, since argocd-cmd-params-cm has applicationsetcontroller.dryrun", "remove that key")
	}
	for _, generated := range set.generated.Applications {
		d := g.renderer.parser.parseGenerated(ctx, set, generated)
		if _, known := before[instanceName(d.key, g.fleet.ArgoNamespace)]; g.fleet.Config.Sets.DryRun && !known {
			continue
		}
		app := g.declareApp(set.Parent, d, set)
		if app == nil {
			continue
		}
		app.generatedFrom = generated.Files
		if last, known := before[app.Name]; known && !set.Spec.SyncPolicy.Updates() {
			g.restore(ctx, app, last)
		}
		added = append(added, app)
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if g.apps[name] != nil || set.removesMembers() {
			continue
		}
		app := &App{Name: name, Application: &api.Application{}, Parent: set.Parent, Set: set, declaration: set.declaration, retained: true}
		g.restore(ctx, app, before[name])
		if !set.generated.Complete {
			app.report(finding.At(object.Position{}, "its set, %s, cannot be expanded: %s", set.Name, set.Findings.Summary()))
		}
		g.add(app)
		added = append(added, app)
	}
	if set.Spec.Strategy.Type == "RollingSync" {
		orderRollout(set, added)
	}
	if set.pending {
		g.pending.holdMembers(set, added)
	}
	if set.Findings.Failed() {
		g.fleet.markChildrenFailed(set.Parent)
	}
	g.fleet.Unevaluated = g.fleet.Unevaluated || !set.generated.Complete
	if g.fleet.Isolation().Trusts(set.Parent) {
		g.fleet.report(set.Findings...)
	} else {
		set.Parent.report(set.Findings...)
	}
	return added
}

// removesMembers reports whether an application that the set no longer generates is removed.
func (s *Set) removesMembers() bool {
	return s.generated.Complete && !s.generated.Outdated && !s.pending && s.Spec.SyncPolicy.Deletes()
}

// storedMembers returns a set's earlier applications by name, unless they make no difference.
// If they cannot be read, the set fails and generates nothing.
func (s *setGenerator) storedMembers(ctx context.Context, set *Set) map[string]Member {
	if s.offline || (set.removesMembers() && set.Spec.SyncPolicy.Updates() && !s.fleet.Config.Sets.DryRun) {
		return nil
	}
	root, name := s.fleet.Identity, set.Name
	ask := func(ctx context.Context, now *outside) ([]Member, error) { return now.live.Members(ctx, root, name) }
	all, err := observe(ctx, s.outside, question{topic: "members", argument: name}, ask, func(all []Member) string {
		sum := sha256.New()
		for _, m := range all {
			fmt.Fprintln(sum, m.Name, m.Digest)
		}
		return string(sum.Sum(nil))
	})
	if err != nil {
		set.Findings = append(set.Findings, finding.In(set.object, nil, "%v", err))
		set.generated = appset.Result{}
	}
	members := map[string]Member{}
	for _, m := range all {
		members[m.Name] = m
	}
	return members
}

// restore resets an application to its stored Application spec.
// It is used when the ApplicationSet may not update or delete the application.
func (g *graph) restore(ctx context.Context, app *App, last Member) {
	declared, err := last.Application(ctx)
	app.Application, app.specDigest = &declared, digestOf(declared)
	app.Findings = nil
	app.Ignore, _ = IgnoreRules(app.Spec) // the rules were valid when they were stored
	g.locate(app)
	if err != nil {
		app.report(finding.At(object.Position{}, "%v", err))
		g.fleet.layout.needsRetry = true
	}
}

// orderRollout turns a set's rollingSync steps into dependencies between its applications.
// As in Argo CD, the rollout syncs an application whether or not it has automated sync.
func orderRollout(set *Set, apps []*App) {
	apps = slices.SortedFunc(slices.Values(apps), byName)
	members := make([]appset.Member, len(apps))
	for i, app := range apps {
		members[i] = appset.Member{Name: app.Name, Labels: app.Metadata.Labels}
	}
	positions, err := appset.PlanRollout(set.Spec.Strategy.RollingSync.Steps, members)
	if err != nil {
		set.Findings = append(set.Findings, finding.In(set.object, object.At("spec", "strategy", "rollingSync"), "%v", err))
	}
	// A failed application has no labels and may belong to any step, so every step after the first waits for it.
	unplaced := slices.IndexFunc(apps, func(app *App) bool { return app.Failed() && positions[app.Name].Step == 0 })
	wholeSteps := map[int]string{}
	for _, app := range apps {
		position := positions[app.Name]
		automated := *cmp.Or(app.Spec.SyncPolicy.Automated, &api.Automated{})
		automated.Enabled = new(!position.Manual)
		app.Application = new(*app.Application)
		app.Spec.SyncPolicy.Automated = &automated
		app.Step, app.After = position.Step, position.After
		app.specDigest = digestOf(app.Application)
		if position.Step == 0 && err == nil && !app.Failed() {
			set.warn(object.At("spec", "strategy", "rollingSync", "steps"), "no step selects application "+app.Name+", so it is synced only by hand", "check the labels")
		}
		if unplaced >= 0 && position.Step > 1 {
			app.After = append(slices.Clip(app.After), apps[unplaced].Name)
		}
		if len(position.After) <= 1 || wholeSteps[app.Step] == "" { // those that wait for several all wait for the step before theirs
			app.afterDigest = digestOf(app.After)
		}
		if len(position.After) > 1 {
			app.afterDigest = cmp.Or(app.afterDigest, wholeSteps[app.Step])
			wholeSteps[app.Step] = app.afterDigest
		}
		if set.Findings.Failed() && !app.Failed() && position.Step != 1 {
			app.report(finding.At(object.Position{}, "the order of its set, %s, is not known: %s", set.Name, set.Findings.Summary()))
		}
	}
}
