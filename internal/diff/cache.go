package diff

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/tags"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Cache keeps the result of a dry run until the desired or the live object changes. Its zero value is empty.
type Cache struct {
	apps sync.Map // application name to *appCache
}

type appCache struct {
	settings compareSettings

	mu      sync.Mutex
	render  string // the digest of the render that was last compared
	entries map[tags.Tag]cacheEntry
}

// compareSettings is everything that a comparison depends on, besides its two objects.
type compareSettings struct{ config, ignored, syncOptions, as, generated string }

type cacheEntry struct {
	desired, live hash
	// render and resourceVersion are the render's digest and the live object's version when the entry was made.
	// If neither has changed, the entry is still valid, and the objects need no hashing.
	render, resourceVersion string
	// result is nil if there is nothing to write or to report, which keeps most entries small.
	result *comparison
}

func (e cacheEntry) comparison() comparison {
	if e.result == nil {
		return comparison{}
	}
	return *e.result
}

// hash is half of a SHA-256, to save memory in large fleets.
type hash [16]byte

func hashOf[T any](value T) hash {
	sum := digest.JSON(value)
	return hash(sum[:])
}

// hashLive hashes a live object without its status, which changes often and does not affect the comparison.
func hashLive(live *unstructured.Unstructured) hash {
	content := target.Content(live)
	content["metadata.uid"] = live.GetUID()
	return hashOf(content)
}

// Forget drops an application's entries.
func (c *Cache) Forget(app string) { c.apps.Delete(app) }

// forApp returns an application's entries. It drops all of them if the settings have changed,
// and otherwise the entries of objects that are no longer rendered.
func (c *Cache) forApp(f *fleet.Fleet, app *fleet.App, as string) *appCache {
	current := compareSettings{f.Config.Digest, fmt.Sprintf("%q", app.Spec.IgnoreDifferences), fmt.Sprint(app.Spec.SyncPolicy.SyncOptions), as, app.Generated.Digest}
	stored, ok := c.apps.Load(app.Name)
	if !ok || stored.(*appCache).settings != current {
		stored = &appCache{settings: current}
		c.apps.Store(app.Name, stored)
	}
	a := stored.(*appCache)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.render != app.Digest {
		kept := make(map[tags.Tag]cacheEntry, app.Objects.Len())
		for _, ref := range app.Index().Refs {
			key := ref.Tag("")
			if entry, found := a.entries[key]; found {
				kept[key] = entry
			}
		}
		a.render, a.entries = app.Digest, kept
	}
	return a
}

func (a *appCache) get(key object.Key) (cacheEntry, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry, found := a.entries[key.Tag("")]
	return entry, found
}

func (a *appCache) put(key object.Key, entry cacheEntry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.entries[key.Tag("")] = entry
}

// Wrote notes in the cache that an object which was just written is in sync, so that the next plan needs no dry run for it.
func (p *Planner) Wrote(plan *App, step Step, result *unstructured.Unstructured) {
	if step.Writes() && !step.Untracked {
		p.comparer.cache.forApp(p.fleet, plan.Application, plan.As).put(step.Key, cacheEntry{desired: hashOf(step.Desired.Object), live: hashLive(result)})
	}
}
