package helm

import (
	"context"
	"errors"

	"helm.sh/helm/v4/pkg/chart/common"
	valueutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/reconciler/reconciler/internal/object"
)

// Templates is all that Helm's engine needs.
type Templates struct {
	Chart        family
	Values       map[string]any
	Release      common.ReleaseOptions
	Capabilities *common.Capabilities
	Lookup       bool
}

// family is a chart with its dependencies, which Helm's own type hides.
type family struct {
	Metadata         *chart.Metadata
	Templates, Files []*common.File
	Values           map[string]any
	Dependencies     []family
}

func familyOf(c *chart.Chart) family {
	f := family{Metadata: c.Metadata, Templates: c.Templates, Files: c.Files, Values: c.Values}
	for _, dependency := range c.Dependencies() {
		f.Dependencies = append(f.Dependencies, familyOf(dependency))
	}
	return f
}

func (f family) chart() *chart.Chart {
	c := &chart.Chart{Metadata: f.Metadata, Templates: f.Templates, Files: f.Files, Values: f.Values}
	for _, dependency := range f.Dependencies {
		c.AddDependency(dependency.chart())
	}
	return c
}

// Outcome is the text of each template, or else the engine's error.
type Outcome struct {
	Rendered map[string]string
	Failure  string
}

// Found answers a lookup.
type Found struct {
	Objects []map[string]any
	// Absent makes lookup return an empty map, as it always does under `helm template`.
	Absent  bool
	Failure string
}

// Evaluate runs in a worker.
func Evaluate(t Templates, ask func(object.Ref) Found) (out Outcome) {
	c := t.Chart.chart()
	top, err := valueutil.ToRenderValuesWithSchemaValidation(c, t.Values, t.Release, t.Capabilities, true)
	if err == nil && t.Lookup {
		out.Rendered, err = engine.RenderWithClientProvider(c, top, lookup{ask: ask})
	} else if err == nil {
		out.Rendered, err = engine.Render(c, top)
	}
	if err != nil {
		out.Failure = err.Error()
	}
	return out
}

// lookup serves a chart's lookup function, which only ever gets and lists.
type lookup struct {
	dynamic.NamespaceableResourceInterface
	ask func(object.Ref) Found
	ref object.Ref
}

// GetClientFor implements engine.ClientProvider.
func (l lookup) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	l.ref = object.Ref{Key: object.Key{Group: gvk.Group, Kind: kind}, Version: gvk.Version}
	return l, true, nil
}

func (l lookup) Namespace(name string) dynamic.ResourceInterface {
	l.ref.Namespace = name
	return l
}

func (l lookup) Get(ctx context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	l.ref.Name = name
	list, err := l.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return &list.Items[0], nil
}

func (l lookup) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found := l.ask(l.ref)
	switch {
	case found.Failure != "":
		return nil, errors.New(found.Failure)
	case found.Absent || (l.ref.Name != "" && len(found.Objects) == 0):
		return nil, apierrors.NewNotFound(schema.GroupResource{}, l.ref.Name)
	}
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, content := range found.Objects {
		list.Items = append(list.Items, unstructured.Unstructured{Object: content})
	}
	return list, nil
}
