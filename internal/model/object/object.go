// Package object holds rendered objects, their identity, and the file and line that each field came from.
package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/base/tags"
)

// Object is a rendered object. Renders are cached and shared, so never modify an Object: call Copy, and modify the copy.
type Object struct {
	*unstructured.Unstructured
	Origin Origin
	// Site is the destination cluster. It is set when the object is assigned to an application.
	Site Site
}

// Site identifies a cluster and the credentials for it. The zero value is the management cluster.
type Site struct {
	Cluster string `json:"cluster,omitempty"`
	// Via picks the credentials if several cluster Secrets or kubeconfig contexts give one API server different names. It is one of those names.
	Via string `json:"via,omitempty"`
}

// New returns an Object for content, which must hold only the types that decoding JSON produces.
func New(content map[string]any, origin Origin) Object {
	return Object{Unstructured: &unstructured.Unstructured{Object: content}, Origin: origin}
}

// Copy returns a deep copy with the same origin.
func (o Object) Copy() Object {
	o.Unstructured = o.DeepCopy()
	return o
}

// Key returns the object's identity.
func (o Object) Key() Key { return o.Ref().Key }

// Ref returns the object's identity and API version.
func (o Object) Ref() Ref { return RefOf(o.Unstructured).At(o.Site) }

// Position returns the file and line at which the object starts.
func (o Object) Position() Position { return o.Origin.Locate(nil) }

// Key identifies an object. It omits the version, so that an API upgrade does
// not look like a deletion.
type Key struct {
	// Cluster is empty for the management cluster.
	Cluster   string `json:"cluster,omitempty"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// KeyOf returns u's identity. For a hook without a name, generateName is used as the name.
func KeyOf(u *unstructured.Unstructured) Key { return RefOf(u).Key }

// Tag returns the tag of a property that names the key, such as "declares".
func (k Key) Tag(property string) tags.Tag {
	return tags.Of(property, k.Cluster, k.Group, k.Kind, k.Namespace, k.Name)
}

// GroupKind returns the key's kind.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

func (k Key) String() string {
	if k.Namespace == "" {
		return strings.TrimSpace(k.Kind + " " + k.Name)
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(o Key) int {
	return cmp.Or(
		cmp.Compare(k.Kind, o.Kind), cmp.Compare(k.Group, o.Group),
		cmp.Compare(k.Namespace, o.Namespace), cmp.Compare(k.Name, o.Name), cmp.Compare(k.Cluster, o.Cluster),
	)
}

// IsNamespace reports whether the key names a Namespace.
func (k Key) IsNamespace() bool { return k.Group == "" && k.Kind == "Namespace" }

// IsSecret reports whether the key names a Secret.
func (k Key) IsSecret() bool { return k.Group == "" && k.Kind == "Secret" }

// IsCRD reports whether the key names a CustomResourceDefinition.
func (k Key) IsCRD() bool {
	return k.Group == "apiextensions.k8s.io" && k.Kind == "CustomResourceDefinition"
}

// Ref is a Key plus what is needed to read the object: its API version, and the credentials to use (see Site.Via).
type Ref struct {
	Key
	Version string `json:"version"`
	Via     string `json:"via,omitempty"`
}

// Site returns the object's cluster.
func (r Ref) Site() Site { return Site{Cluster: r.Cluster, Via: r.Via} }

// At returns the same reference in another cluster.
func (r Ref) At(s Site) Ref {
	r.Cluster, r.Via = s.Cluster, s.Via
	return r
}

// NamespaceKey returns the key of the object's Namespace. For a cluster-scoped object, the key has no name.
func (k Key) NamespaceKey() Key { return Key{Cluster: k.Cluster, Kind: "Namespace", Name: k.Namespace} }

// RefOf returns u's identity and API version.
func RefOf(u *unstructured.Unstructured) Ref {
	gvk := u.GroupVersionKind()
	metadata, _ := u.Object["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	namespace, _ := metadata["namespace"].(string)
	if name == "" {
		name = u.GetGenerateName()
	}
	return Ref{Key: Key{Group: gvk.Group, Kind: gvk.Kind, Namespace: namespace, Name: name}, Version: gvk.Version}
}

// NamespaceRef refers to a Namespace.
func NamespaceRef(name string) Ref {
	return Ref{Key: Key{Kind: "Namespace", Name: name}, Version: "v1"}
}

// CRDRef refers to a CustomResourceDefinition.
func CRDRef(name string) Ref {
	return Ref{Key: Key{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: name}, Version: "v1"}
}

// GroupVersionKind returns the reference's type.
func (r Ref) GroupVersionKind() schema.GroupVersionKind { return r.GroupKind().WithVersion(r.Version) }

// Stub returns an object with nothing but the reference's identity.
func (r Ref) Stub() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(r.GroupVersionKind())
	u.SetNamespace(r.Namespace)
	u.SetName(r.Name)
	return u
}

// ScaleTarget returns the workload that a HorizontalPodAutoscaler or a KEDA ScaledObject scales.
func ScaleTarget(u *unstructured.Unstructured) (Key, bool) {
	to, _, _ := unstructured.NestedStringMap(u.Object, "spec", "scaleTargetRef")
	gvk := schema.FromAPIVersionAndKind(cmp.Or(to["apiVersion"], "apps/v1"), cmp.Or(to["kind"], "Deployment"))
	return Key{Group: gvk.Group, Kind: gvk.Kind, Namespace: u.GetNamespace(), Name: to["name"]}, to["name"] != ""
}
