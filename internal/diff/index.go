package diff

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	"github.com/reconciler/reconciler/internal/base/tags"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// The properties by which fleetIndex finds applications.
const (
	declaresObject   = "declares"
	usesNamespace    = "uses"
	createsNamespace = "creates"
	scalesWorkload   = "scales"
	usesQueue        = "queues"
	hasFailed        = "failed"
	hasSaaS          = "saas"
	isOnSite         = "on"
	isChildOf        = "child of"
	hasRoute         = "route"
)

// fleetIndex looks up what any application of the fleet declares, even one that --app leaves out.
// It is made from the index of an earlier fleet by changing what differs, and then only read.
type fleetIndex struct {
	fleet *fleet.Fleet
	// apps holds each application's tagsOf.
	apps   tags.Index
	failed []*fleet.App
	saas   *saasIndex
	// controllerProjects holds the projects as the controller last loaded them. It is filled only under --override.
	controllerProjects map[string]*fleet.Project
	// cloning guards apps.Clone.
	cloning sync.Mutex
}

// claim is one application's declaration of an object.
type claim struct {
	app    *fleet.App
	object object.Object
}

// packedClaim is a claim whose object has not been decoded.
type packedClaim struct {
	app *fleet.App
	at  int
}

func (c packedClaim) unpack() claim         { return claim{c.app, c.app.Objects.At(c.at)} }
func (c packedClaim) packed() object.Packed { return c.app.Objects.Packed()[c.at] }

// next returns the index of another fleet. x may be nil.
func (x *fleetIndex) next(f *fleet.Fleet, overridden *state.Root) *fleetIndex {
	x = cmp.Or(x, &fleetIndex{apps: tags.New()})
	x.cloning.Lock()
	next := &fleetIndex{fleet: f, apps: x.apps.Clone(), saas: x.saas, controllerProjects: map[string]*fleet.Project{}}
	x.cloning.Unlock()
	for was, is := range fleet.Changes(x.fleet, f) {
		next.apps.Replace(cmp.Or(was, is).Name, tagsOf(x.fleet, was), tagsOf(f, is))
	}
	if x.fleet == nil || !f.IsUpdateOf(x.fleet) {
		next.saas = newSaaSIndex(slices.Collect(next.with(tags.Of(hasSaaS))))
	}
	next.failed = slices.Collect(next.with(tags.Of(hasFailed)))
	if f.Root.Failed() && f.App(f.Root.Name) != f.Root {
		next.failed = append(next.failed, f.Root)
	}
	if overridden != nil {
		for _, project := range overridden.Projects {
			next.controllerProjects[project.Name] = projectFromRecord(project)
		}
	}
	return next
}

// routeOf names the folders that an application renders, and where it deploys them.
func routeOf(app *fleet.App) []string { return routeTo(app.Site, app.Spec) }

func routeTo(site object.Site, spec api.ApplicationSpec) []string {
	route := []string{hasRoute, site.Cluster, site.Via, spec.Destination.Namespace}
	for _, source := range spec.AllSources() {
		route = append(route, source.RepoURL, source.Path, source.Chart)
	}
	return route
}

// heirOf returns the declared application that may be a removed one under a new name, or nil.
// It has the same route, or declares one of the same objects.
func (x *fleetIndex) heirOf(removed *fleet.App, inventory []object.Ref) *fleet.App {
	route := routeOf(removed)
	if app := x.first(tags.Of(route...), func(app *fleet.App) bool { return slices.Equal(routeOf(app), route) }); app != nil {
		return app
	}
	for _, ref := range inventory {
		if c, found := x.firstClaim(ref.Key, nil); found {
			return c.app
		}
	}
	return nil
}

// tagsOf lists an application's properties. The list starts with one tag for each object, so that a tag's position is the object's.
func tagsOf(f *fleet.Fleet, app *fleet.App) (all []tags.Tag) {
	if app == nil {
		return nil
	}
	objects := app.Index()
	others := []tags.Tag{tags.Of(isOnSite, app.Site.Cluster, app.Site.Via), tags.Of(routeOf(app)...)}
	for _, ref := range objects.Refs {
		all = append(all, ref.Tag(declaresObject))
		others = append(others, ref.NamespaceKey().Tag(usesNamespace))
	}
	for _, ref := range implicitNamespaces(f, app) {
		others = append(others, ref.Tag(createsNamespace))
	}
	for _, key := range objects.Scaled {
		others = append(others, key.Tag(scalesWorkload))
	}
	for _, queued := range objects.Queued {
		others = append(others, tags.Of(usesQueue, app.Site.Cluster, queued.Queue))
	}
	if app.Failed() {
		others = append(others, tags.Of(hasFailed))
	}
	if len(objects.Specs) > 0 {
		others = append(others, tags.Of(hasSaaS))
	}
	if app.Parent != nil && app.Parent != f.Root {
		others = append(others, tags.Of(isChildOf, app.Parent.Name))
	}
	slices.Sort(others)
	return append(all, slices.Compact(others)...)
}

// with yields the applications that have a tag, in order.
func (x *fleetIndex) with(tag tags.Tag) iter.Seq[*fleet.App] {
	return func(yield func(*fleet.App) bool) {
		for name := range x.apps.Find(tag) {
			if !yield(x.fleet.App(name)) {
				return
			}
		}
	}
}

// first returns the first application that has a tag, and that passes a check of what the tag stands for. It may be nil.
func (x *fleetIndex) first(tag tags.Tag, check func(*fleet.App) bool) *fleet.App {
	for app := range x.with(tag) {
		if check(app) {
			return app
		}
	}
	return nil
}

func declaresAt(app *fleet.App, at int, key object.Key) bool {
	refs := app.Index().Refs
	return at < len(refs) && refs[at].Key == key
}

// packedClaims yields the declarations of an object, in the order of the fleet's applications.
func (x *fleetIndex) packedClaims(key object.Key) iter.Seq[packedClaim] {
	return func(yield func(packedClaim) bool) {
		for name, at := range x.apps.Find(key.Tag(declaresObject)) {
			if app := x.fleet.App(name); declaresAt(app, at, key) && !yield(packedClaim{app, at}) {
				return
			}
		}
	}
}

// claimOf returns one application's declaration of an object.
func (x *fleetIndex) claimOf(name string, key object.Key) (packedClaim, bool) {
	for at := range x.apps.Positions(key.Tag(declaresObject), name) {
		if app := x.fleet.App(name); declaresAt(app, at, key) {
			return packedClaim{app, at}, true
		}
	}
	return packedClaim{}, false
}

// firstClaim returns the first declaration of an object by an application that is accepted. accept may be nil.
func (x *fleetIndex) firstClaim(key object.Key, accept func(*fleet.App) bool) (packedClaim, bool) {
	for c := range x.packedClaims(key) {
		if accept == nil || accept(c.app) {
			return c, true
		}
	}
	return packedClaim{}, false
}

func (x *fleetIndex) declares(app string, key object.Key) bool {
	_, found := x.claimOf(app, key)
	return found
}

func (x *fleetIndex) isDeclared(key object.Key) bool {
	_, found := x.firstClaim(key, nil)
	return found
}

// isShared reports whether an object is declared more than once.
func (x *fleetIndex) isShared(key object.Key) bool {
	claims := 0
	_, shared := x.firstClaim(key, func(*fleet.App) bool {
		claims++
		return claims > 1
	})
	return shared
}

func (x *fleetIndex) declaringApps(key object.Key) (apps []*fleet.App) {
	for c := range x.packedClaims(key) {
		apps = append(apps, c.app)
	}
	return apps
}

func (x *fleetIndex) declaredBy(key object.Key) (names []string) {
	for c := range x.packedClaims(key) {
		names = append(names, c.app.Name)
	}
	return names
}

// namespaceUser returns an application that declares objects in a Namespace, or nil.
func (x *fleetIndex) namespaceUser(namespace object.Key) *fleet.App {
	return x.first(namespace.Tag(usesNamespace), func(app *fleet.App) bool {
		return slices.ContainsFunc(app.Index().Refs, func(ref object.Ref) bool { return ref.NamespaceKey() == namespace })
	})
}

// namespaceCreators returns the applications that would create a Namespace without declaring it.
func (x *fleetIndex) namespaceCreators(namespace object.Key) []*fleet.App {
	return slices.DeleteFunc(slices.Collect(x.with(namespace.Tag(createsNamespace))), func(app *fleet.App) bool {
		return !slices.ContainsFunc(implicitNamespaces(x.fleet, app), func(ref object.Ref) bool { return ref.Key == namespace })
	})
}

// isAutoscaled reports whether a declared autoscaler scales a workload.
func (x *fleetIndex) isAutoscaled(key object.Key) bool {
	return x.first(key.Tag(scalesWorkload), func(app *fleet.App) bool { return slices.Contains(app.Index().Scaled, key) }) != nil
}

func (x *fleetIndex) hasChildren(parent *fleet.App) bool {
	return x.first(tags.Of(isChildOf, parent.Name), func(app *fleet.App) bool { return app.Parent == parent }) != nil
}

// queue returns the objects of a cluster that have a queue annotation.
func (x *fleetIndex) queue(cluster, name string) (claims []claim) {
	for app := range x.with(tags.Of(usesQueue, cluster, name)) {
		for _, queued := range app.Index().Queued {
			if queued.Queue == name && app.Site.Cluster == cluster {
				claims = append(claims, packedClaim{app, queued.At}.unpack())
			}
		}
	}
	return claims
}

func (x *fleetIndex) owner(app string) object.Owner {
	return object.Owner{Root: x.fleet.Identity, App: app}
}
