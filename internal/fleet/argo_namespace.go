package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/fleet/settings"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
)

// argoObjects lists the Secrets and ConfigMaps of the Argo CD namespace.
// Those declared in Git come first, so that a search by name finds Git's version.
type argoObjects []object.Object

func argoObjectsOf(live *Live, declared []object.Object) argoObjects {
	objects := slices.Clone(declared)
	for _, u := range cmp.Or(live, &Live{}).Objects {
		objects = append(objects, object.Object{Unstructured: u, Origin: object.Position{}})
	}
	return objects
}

func (objects argoObjects) named(kind, name string) (found argoObjects) {
	for _, o := range objects {
		if o.GetName() == name && o.GetKind() == kind {
			found = append(found, o)
		}
	}
	return found
}

func (objects argoObjects) find(kind, name string) (object.Object, bool) {
	if found := objects.named(kind, name); len(found) > 0 {
		return found[0], true
	}
	return object.Object{}, false
}

// argoNamespace reads the Secrets and ConfigMaps that a declaration names, such as a generator's token or a project's SOPS keys.
// They are no part of the Config, so a change to one that nothing names costs nothing.
type argoNamespace struct {
	config  *Config
	outside *outside
}

func (n argoNamespace) named(ctx context.Context, kind, name string) argoObjects {
	found, _ := observe(ctx, n.outside, question{"argo", object.Site{}, kind + " " + name}, // the objects are in memory
		func(_ context.Context, now *outside) (argoObjects, error) { return now.objects.named(kind, name), nil },
		func(found argoObjects) (hashes string) {
			for _, o := range found {
				hashes += digestOf(o.Object)
			}
			return hashes
		})
	return found
}

// value returns one key of a Secret or ConfigMap. If the object in Git lacks the key, the live object's value is used.
func (n argoNamespace) value(ctx context.Context, kind, name, key string) (string, error) {
	for _, o := range n.named(ctx, kind, name) {
		if text, has := object.Value(o.Unstructured, key); has {
			return strings.TrimSpace(text), nil
		}
	}
	return "", cmp.Or(n.config.Clusters.SecretsErr, fmt.Errorf("the Argo CD namespace has no %s %s with the key %s", kind, name, key))
}

// providerToken returns a key of a Secret that a generator sends to a Git provider.
func (n argoNamespace) providerToken(ctx context.Context, name, key string) (string, error) {
	found := n.named(ctx, "Secret", name)
	if len(found) > 0 && n.config.Sets.StrictTokens && found[0].GetLabels()[api.SecretTypeLabel] != "scm-creds" {
		return "", fmt.Errorf("%s has tokenref.strict.mode; label Secret %s with %s: scm-creds", settings.ParamsName, name, api.SecretTypeLabel)
	}
	return n.value(ctx, "Secret", name, key)
}
