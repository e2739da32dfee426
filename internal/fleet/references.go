package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/policy/validate"
)

// withProfile returns the object with the sensitive fields and extra annotations that the validation rules for its kind call for.
// They are kept in the object itself, so that a rollback, which applies the stored object, has them too.
func withProfile(o object.Object, p validate.Profile) object.Object {
	o = object.WithSensitive(o, p.Secrets...)
	if len(p.Annotations) > 0 {
		o = o.Copy()
	}
	for name, value := range p.Annotations {
		object.Annotate(o.Unstructured, name, value)
	}
	return o
}

// reference is a field of one object that names another, such as a Secret. Package validate says which fields are references.
type reference struct {
	from object.Object
	to   validate.Reference
}

// checkReferences reports references to objects that no application declares, and to keys that a declared Secret or ConfigMap lacks.
func checkReferences(ctx context.Context, apps []*App, live *Live) {
	declared := sync.OnceValue(func() map[object.Key]placedObject {
		all := map[object.Key]placedObject{}
		for _, app := range apps {
			for i, ref := range app.Index().Refs {
				all[ref.Key] = placedObject{app, i}
			}
		}
		return all
	})
	for _, app := range apps {
		for _, ref := range app.references {
			app.report(ref.check(declared(), func(key object.Key) (bool, error) { return exists(ctx, app, live, key) })...)
		}
	}
}

var errNoCluster = errors.New("there is no cluster to ask")

// exists reports whether an application's cluster has an object. An object that the project forbids counts as missing.
func exists(ctx context.Context, app *App, live *Live, key object.Key) (bool, error) {
	if live == nil {
		return false, errNoCluster
	}
	if app.Project == nil || app.Project.Forbids(app.Spec.Destination, key) != "" {
		return false, nil
	}
	ref := object.Ref{Key: object.Key{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}, Version: "v1"}
	declared := app.Index().Refs
	if i := slices.IndexFunc(declared, func(other object.Ref) bool { return other.Group == key.Group }); i >= 0 && key.Group != "" {
		ref.Version = declared[i].Version // a vendor's kinds share a version
	}
	found, err := live.Open(app.Cluster).Read(ctx, ref)
	return len(found) > 0, err
}

func (r reference) check(declared map[object.Key]placedObject, exists func(object.Key) (bool, error)) finding.List {
	key := object.Key{Cluster: r.from.Site.Cluster, Group: r.to.Group, Kind: r.to.Kind, Namespace: r.to.Namespace, Name: r.to.Name}
	at := object.ParsePath(r.to.At)
	place, found := declared[key]
	if !found {
		return checkUndeclared(undeclared(r.from, at, key, maps.Keys(declared)), key, exists)
	}
	if r.to.Key == "" {
		return nil
	}
	o := place.object()
	has := func(field string) bool {
		_, found := object.At(field, r.to.Key).Get(o.Object)
		return found
	}
	if !slices.ContainsFunc([]string{"data", "stringData", "binaryData"}, has) {
		return finding.List{finding.In(r.from, at, "%s has no key %s", key, r.to.Key).WithFix("add it at %s", o.Position())}
	}
	return nil
}

// checkUndeclared decides how to report f, the error for a reference to an object that is not in Git. It returns nothing if the object
// is found in the cluster, a warning if it may be created some other way, and otherwise f.
func checkUndeclared(f finding.Finding, key object.Key, exists func(object.Key) (bool, error)) finding.List {
	mayBeTypo := f.Fix != declareIt
	warning := finding.List{f.As(finding.Warning).WithFix("see that it exists first")}
	if key.IsSecret() && !mayBeTypo { // Secrets are often created by an operator in the same sync
		return warning
	}
	switch found, err := exists(key); {
	case found:
		return nil
	case err != nil && !mayBeTypo:
		return warning
	}
	return finding.List{f}
}
