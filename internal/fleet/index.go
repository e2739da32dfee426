package fleet

import (
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
)

// Index summarizes an application's objects, so that they need not be decoded to find out what they are.
type Index struct {
	// Refs names each object, in the order of App.Objects.
	Refs []object.Ref
	// Specs holds the parsed Spec of each SaaS object.
	Specs map[object.Key]saasapi.Spec
	// Scaled lists the workloads that the application's autoscalers scale.
	Scaled []object.Key
	// Queued lists the objects with the queue annotation.
	Queued []QueuedObject
}

// QueuedObject is an object's queue, and its position in App.Objects.
type QueuedObject struct {
	Queue string
	At    int
}

func indexOf(objects []object.Object) *Index {
	index := &Index{Refs: make([]object.Ref, len(objects))}
	for i, o := range objects {
		ref := o.Ref()
		index.Refs[i] = ref
		if saasapi.Is(ref.Key) {
			if index.Specs == nil {
				index.Specs = map[object.Key]saasapi.Spec{}
			}
			index.Specs[ref.Key] = saasapi.SpecOf(o.Unstructured)
		}
		if scaled, isScaler := object.ScaleTarget(o.Unstructured); isScaler {
			scaled.Cluster = ref.Cluster
			index.Scaled = append(index.Scaled, scaled)
		}
		if queue := object.Annotation(o.Unstructured, api.QueueAnnotation); queue != "" {
			index.Queued = append(index.Queued, QueuedObject{queue, i})
		}
	}
	return index
}

// Index returns the summary of the application's objects.
func (a *App) Index() *Index {
	if a.index == nil {
		return &Index{}
	}
	return a.index
}

// SetObjects gives an application other objects, as for a rollback. It must not be in use yet.
func (a *App) SetObjects(objects []object.Object) {
	a.Objects = object.PackAll(a.Site, objects)
	a.index = indexOf(objects)
}

// placedObject is a position in an application's Objects.
type placedObject struct {
	app *App
	at  int
}

func (p placedObject) object() object.Object { return p.app.Objects.At(p.at) }
