package store

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// recordIndex keeps a state.Index in step with the watch cache. It decodes only the records that have changed since it was last asked.
type recordIndex struct {
	index state.Index

	mu     sync.Mutex
	cursor kube.Cursor
	// owners maps the name of each indexed ConfigMap to its application. due holds the names that are yet to be read again.
	owners map[string]object.Owner
	due    map[string]bool
}

// Index returns an index of the application records of all roots. It is as current as Get.
func (s *Store) Index(ctx context.Context) (*state.Index, error) {
	x := &s.index
	x.mu.Lock()
	defer x.mu.Unlock()
	names, restarted, err := s.client.cluster.ListChanged(ctx, corev1.SchemeGroupVersion.WithKind("ConfigMap"), s.client.namespace, &x.cursor)
	if err != nil {
		return nil, s.client.wrap("read", err)
	}
	if x.owners == nil {
		x.owners = map[string]object.Owner{}
	}
	if restarted {
		names = slices.AppendSeq(names, maps.Keys(x.owners))
	}
	if x.due == nil {
		x.due = map[string]bool{}
	}
	for _, name := range names {
		x.due[name] = true
	}
	for name := range x.due {
		if err := s.reindex(ctx, name); err != nil {
			return nil, err
		}
		delete(x.due, name)
	}
	x.due = nil
	return &x.index, nil
}

func (s *Store) reindex(ctx context.Context, name string) error {
	x := &s.index
	u, err := s.client.get(ctx, s.client.ref("ConfigMap", name))
	if err != nil {
		return err
	}
	if u == nil || object.Label(u, kindLabel) != state.RecordKind || object.Annotation(u, object.RootAnnotation) == "" {
		if owner, indexed := x.owners[name]; indexed {
			x.index.Delete(owner)
			delete(x.owners, name)
		}
		return nil
	}
	record, err := s.apps.decoded.get(u)
	if err == nil {
		x.index.Put(record)
		x.owners[name] = record.Owner()
	}
	return err
}
