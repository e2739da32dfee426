// Package store keeps the reconciler's state in ConfigMaps, Secrets and Leases, in one namespace
// of the management cluster. docs/reference/state.md describes the format.
package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// Store reads and writes the state. Records are read from a watch cache, so a read costs no request. It is safe for concurrent use.
type Store struct {
	Auth          *AuthStore
	Notifications *NotificationStore
	Pipelines     *PipelineStore

	client        client
	apps          *configMapStore[state.Record]
	roots         *configMapStore[state.Root]
	renders       *renderStore
	ledgers       *appSecretStore
	settings      *appSecretStore
	witnesses     *witnessStore
	routineEvents *rate.Limiter
	index         recordIndex
	// updatingRoot keeps this process's writes of a root's record from conflicting with each other, as in a mass removal.
	updatingRoot sync.Mutex
}

// NewStore returns the store in a namespace. The first write creates the namespace.
func NewStore(cluster Cluster, namespace string) *Store {
	c := client{cluster, namespace}
	return &Store{
		Auth:          newAuthStore(c),
		Notifications: &NotificationStore{&configMapStore[NotificationState]{client: c, kind: "told"}},
		Pipelines:     &PipelineStore{&configMapStore[state.Pipeline]{client: c, kind: "pipeline"}},
		client:        c,
		apps:          &configMapStore[state.Record]{client: c, kind: state.RecordKind},
		roots:         &configMapStore[state.Root]{client: c, kind: "root"},
		renders:       newRenderStore(c),
		ledgers:       &appSecretStore{client: c, kind: ledgerKind, key: "ledgers"},
		settings:      &appSecretStore{client: c, kind: "settings", key: "application"},
		witnesses:     &witnessStore{client: c},
		routineEvents: rate.NewLimiter(1, 50),
	}
}

// Namespace returns the state namespace.
func (s *Store) Namespace() string { return s.client.namespace }

// Get returns an application's record, or an empty record if none is stored. The caller must not modify it.
func (s *Store) Get(ctx context.Context, app object.Owner) (*state.Record, error) {
	return s.apps.get(ctx, addressOf(app))
}

// Fetch is like Get, but bypasses the watch cache.
func (s *Store) Fetch(ctx context.Context, app object.Owner) (*state.Record, error) {
	u, err := s.client.cluster.Fetch(ctx, s.client.configMapRef(addressOf(app)))
	if err != nil {
		return nil, s.client.wrap("read", err)
	}
	return s.apps.decoded.get(u)
}

// All returns the application records of all roots, sorted by root and name. That decodes them all, so prefer Index.
func (s *Store) All(ctx context.Context) ([]*state.Record, error) {
	records, err := s.apps.all(ctx)
	slices.SortFunc(records, func(a, b *state.Record) int { return cmp.Or(cmp.Compare(a.Root, b.Root), cmp.Compare(a.Name, b.Name)) })
	return records, err
}

// Update changes or creates a record. After a conflict, it calls change again with
// the latest record. It also deletes the stored renders that the record no longer needs.
func (s *Store) Update(ctx context.Context, app object.Owner, change func(*state.Record) error) (*state.Record, error) {
	before, after, err := s.apps.update(ctx, addressOf(app), func(r *state.Record) error {
		if err := change(r); err != nil {
			return err
		}
		r.Root, r.Name = app.Root, app.App
		needed := r.Renders()
		maps.DeleteFunc(r.Packs, func(digest string, _ []string) bool { return !slices.Contains(needed, digest) })
		return s.moveSecretSettings(ctx, r)
	})
	if err != nil {
		return nil, err
	}
	if before.Withheld && !after.Withheld {
		_ = s.settings.remove(ctx, app) // best effort: Forget removes what is left
	}
	for digest, packs := range before.Packs {
		for i, pack := range packs {
			if !slices.Contains(after.Packs[digest], pack) {
				_ = s.renders.removePart(ctx, pack, partKey(app, digest, i)) // best effort: Forget removes what is left
			}
		}
	}
	return after, nil
}

// Forget removes everything that is stored for an application. The record goes last, so that a failed call can be repeated.
func (s *Store) Forget(ctx context.Context, app object.Owner) error {
	// Clear DeletionHooks before the render is deleted. Otherwise a retry would look for the hooks in a render that is gone.
	_, _, err := s.apps.update(ctx, addressOf(app), func(r *state.Record) error {
		r.Root, r.Name = app.Root, app.App
		r.DeletionHooks, r.Packs = false, nil
		return nil
	})
	if err == nil {
		err = errors.Join(s.renders.remove(ctx, app), s.ledgers.remove(ctx, app), s.settings.remove(ctx, app), s.witnesses.remove(ctx, app))
	}
	if err != nil {
		return err
	}
	return s.client.remove(ctx, s.client.configMapRef(addressOf(app)))
}

// OwnerOf returns the application whose state an object holds. App is empty for a root's record.
func (s *Store) OwnerOf(u *unstructured.Unstructured) (object.Owner, bool) {
	if u == nil || u.GetNamespace() != s.client.namespace || slices.Contains([]string{"", s.Auth.tokens.kind, s.Notifications.notified.kind, s.Auth.accounts.kind, s.Pipelines.records.kind}, object.Label(u, kindLabel)) {
		return object.Owner{}, false
	}
	return object.Owner{Root: object.Annotation(u, object.RootAnnotation), App: object.Annotation(u, appAnnotation)}, true
}
