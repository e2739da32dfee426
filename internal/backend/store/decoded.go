package store

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"
)

const (
	// maxDecoded is how many records stay decoded after a read. The others are in memory only as bytes, in the watch cache.
	maxDecoded = 256
	// listLifetime is how long the records of a full list stay decoded, since a client of the API that lists them once soon does so again.
	listLifetime = time.Minute
)

// decodedCache keeps the records that are in use decoded. Callers share them, and must not modify them. Its zero value is empty.
type decodedCache[T any] struct {
	mu     sync.Mutex
	recent *lru.Cache
	listed map[recordVersion]*T
	expiry *time.Timer
}

type recordVersion struct{ name, resourceVersion string }

func versionOf(u *unstructured.Unstructured) recordVersion {
	return recordVersion{u.GetName(), u.GetResourceVersion()}
}

// get returns the value in a ConfigMap, or the zero value for nil.
func (c *decodedCache[T]) get(u *unstructured.Unstructured) (*T, error) {
	if u == nil {
		return new(T), nil
	}
	if known := c.find(versionOf(u)); known != nil {
		return known, nil
	}
	value, err := decode[T](u)
	if err == nil {
		c.recent.Add(versionOf(u), value)
	}
	return value, err
}

func (c *decodedCache[T]) find(version recordVersion) *T {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent == nil {
		c.recent = lru.New(maxDecoded)
	}
	if known, found := c.recent.Get(version); found {
		return known.(*T)
	}
	return c.listed[version]
}

func (c *decodedCache[T]) all(configMaps []*unstructured.Unstructured) (values []*T, err error) {
	listed := make(map[recordVersion]*T, len(configMaps))
	for _, u := range configMaps {
		value := c.find(versionOf(u))
		if value == nil {
			if value, err = decode[T](u); err != nil {
				return nil, err
			}
		}
		listed[versionOf(u)] = value
		values = append(values, value)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed = listed
	if c.expiry == nil {
		c.expiry = time.AfterFunc(listLifetime, c.dropListed)
	}
	c.expiry.Reset(listLifetime)
	return values, nil
}

func (c *decodedCache[T]) dropListed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listed = nil
}
