package clusters

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/reconciler/reconciler/internal/backend/kube"
)

// trimInterval is the minimum time between checks for unused watches. A watch that was read since the last check survives one more.
const trimInterval = 5 * time.Second

// TrimWatches starts a goroutine that periodically stops unused watches. collect returns a test for what must stay watched.
// The state namespace, the Argo CD namespace, and whatever the last refresh of the root read always stay watched.
func (p *Pool) TrimWatches(stateNamespace string, collect func(context.Context) (needed func(kube.Use) bool, _ error)) {
	ctx, cancel := p.newContext()
	go func() {
		defer cancel()
		for again := true; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(trimInterval):
			}
			if !p.trimNeeded.Swap(false) && !again {
				continue
			}
			needed, err := collect(ctx)
			again = err != nil || p.trim(stateNamespace, needed) // if collect failed, stop no watch and try again
		}
	}()
}

func (p *Pool) trim(stateNamespace string, needed func(kube.Use) bool) (spared bool) {
	read := p.reads.uses()
	p.mu.Lock()
	connections := append(slices.Collect(maps.Values(p.connections)), p.home)
	p.mu.Unlock()
	for _, conn := range connections {
		used := func(use kube.Use) bool {
			use.Cluster = conn.site.Cluster
			ours := use.Namespace == stateNamespace || use.Namespace == p.options.ArgoNamespace
			return needed(use) || read[use] || (ours && conn.isHome())
		}
		if cluster := conn.connected(); cluster != nil && cluster.Trim(used) {
			spared = true
		}
	}
	return spared
}

// Watches counts the watches on all clusters.
func (p *Pool) Watches() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cluster := range p.clusters() {
		n += cluster.Watches()
	}
	return n
}
