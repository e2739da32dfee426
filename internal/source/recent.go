package source

import (
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// recent caches values by Git hash, in two generations. Once the younger has used up the budget, the older is dropped.
// It needs no list node for each entry, as an LRU does, which matters with several entries for each application.
type recent[V any] struct {
	budget int
	// weigh returns the bytes that a value refers to.
	weigh func(V) int

	mu         sync.Mutex
	young, old map[plumbing.Hash]V
	used       int
}

func newRecent[V any](budget int, weigh func(V) int) *recent[V] {
	return &recent[V]{budget: budget, weigh: weigh, young: map[plumbing.Hash]V{}}
}

func (r *recent[V]) cost(value V) int {
	const slotSize = 48
	// One value above the budget must not end a generation by itself, or a few such values would evict each other.
	return min(slotSize+r.weigh(value), r.budget/4)
}

// Get returns a value, and keeps it for another generation.
func (r *recent[V]) Get(hash plumbing.Hash) (V, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, found := r.young[hash]; found {
		return value, true
	}
	value, found := r.old[hash]
	if found {
		r.put(hash, value)
	}
	return value, found
}

// Add stores a value.
func (r *recent[V]) Add(hash plumbing.Hash, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.put(hash, value)
}

func (r *recent[V]) put(hash plumbing.Hash, value V) {
	r.drop(hash)
	cost := r.cost(value)
	if r.used+cost > r.budget {
		r.old = r.young
		r.young = map[plumbing.Hash]V{}
		r.used = 0
	}
	r.young[hash] = value
	r.used += cost
}

// Remove drops a value.
func (r *recent[V]) Remove(hash plumbing.Hash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop(hash)
}

func (r *recent[V]) drop(hash plumbing.Hash) {
	if value, found := r.young[hash]; found {
		r.used -= r.cost(value)
		delete(r.young, hash)
	}
	delete(r.old, hash)
}

// Len returns the number of values.
func (r *recent[V]) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.young) + len(r.old)
}
