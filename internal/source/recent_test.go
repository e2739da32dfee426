package source

import (
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

func TestACacheKeepsWhatIsUsedWithinItsBudget(t *testing.T) {
	const budget, size = 10_000, 1000
	cache, used := newRecent(budget, func(size int) int { return size }), plumbing.Hash{0, 1}
	cache.Add(used, 100*budget)
	for i := range byte(100) {
		cache.Add(plumbing.Hash{i}, size)
		if _, found := cache.Get(used); !found || cache.Len() > 2*budget/size {
			t.Fatalf("after %d values: %d are kept, and the one in use: %t", i+1, cache.Len(), found)
		}
	}
}
