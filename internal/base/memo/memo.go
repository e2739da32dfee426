// Package memo computes the value for each key once, however many goroutines ask for it.
package memo

import (
	"maps"
	"slices"
	"sync"
)

// Map caches one result for each key, including errors. It is safe for concurrent use, and its zero value is ready to use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	result func() (V, error)
	used   bool
}

// Do returns the result for a key. The first caller computes it, and the others wait.
func (m *Map[K, V]) Do(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.entries == nil {
		m.entries = map[K]*entry[V]{}
	}
	e := m.entries[key]
	if e == nil {
		e = &entry[V]{result: sync.OnceValues(compute)}
		m.entries[key] = e
	}
	e.used = true
	m.mu.Unlock()
	return e.result()
}

// Try is like Do, but does not cache an error. The next caller computes the key again.
func (m *Map[K, V]) Try(key K, compute func() (V, error)) (V, error) {
	value, err := m.Do(key, compute)
	if err != nil {
		m.Forget(key)
	}
	return value, err
}

// Get is like Do, for a computation that cannot fail.
func (m *Map[K, V]) Get(key K, compute func() V) V {
	value, _ := m.Do(key, func() (V, error) { return compute(), nil })
	return value
}

// Keys returns the keys in no particular order, including any whose value is still being computed.
func (m *Map[K, V]) Keys() []K {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.entries))
}

// Forget drops a key, so that the next caller computes it again.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// Sweep drops the keys that nobody has asked for since the last sweep.
// If dropped is not nil, it receives each dropped value, once that is computed.
func (m *Map[K, V]) Sweep(dropped func(V)) {
	var unused []*entry[V]
	m.mu.Lock()
	for key, e := range m.entries {
		if !e.used {
			delete(m.entries, key)
		}
		if !e.used && dropped != nil {
			unused = append(unused, e)
		}
		e.used = false
	}
	m.mu.Unlock()
	for _, e := range unused {
		value, _ := e.result()
		dropped(value)
	}
}
