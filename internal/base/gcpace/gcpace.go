// Package gcpace makes the garbage collector leave less room above a large heap.
// By default a heap may double between collections, which would double the memory of a controller with a large fleet.
package gcpace

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// minRoom is the heap size up to which the default is kept. It is also the room that any larger heap gets at least.
	minRoom = 64 << 20
	// minPercent limits the cost: the collector then runs twice as often as by default.
	minPercent = 50
)

// Run adjusts the collector to the heap until ctx ends.
func Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current := percentFor(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(live)
		if next := percentFor(live[0].Value.Uint64()); next != current {
			current = next
			debug.SetGCPercent(next)
		}
	}
}

// percentFor returns the value of GOGC for a live heap. It moves in steps of ten, since setting it stops the program for a moment.
func percentFor(live uint64) int {
	return max(minPercent, int(10*minRoom/max(live, minRoom))*10)
}
