package clusters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/model/destination"
	"github.com/reconciler/reconciler/internal/model/object"
)

const (
	pingInterval = 3 * time.Second
	pingTimeout  = 10 * time.Second
	// rediscoverInterval is how often APIs are listed again, to find CRDs that others install.
	rediscoverInterval = time.Minute
	// outageRediscoverInterval replaces rediscoverInterval while an aggregated API is unavailable.
	outageRediscoverInterval = 10 * time.Second
)

// connection is the client of one cluster. It pings a remote cluster regularly,
// so that requests to a cluster that is down fail at once instead of timing out.
type connection struct {
	pool  *Pool
	site  object.Site
	began time.Time
	close context.CancelFunc
	// attempted is closed after the first attempt to reach the cluster. The field cluster must not be read before then.
	attempted chan struct{}
	cluster   *kube.Cluster

	mu      sync.Mutex
	version string
	err     error

	apis atomic.Pointer[apiList]
	// crdChanged is set if a CRD has changed since the APIs were listed.
	crdChanged atomic.Bool
}

// apiList is the result of one API discovery of a cluster. Read apis and err only after done is closed.
type apiList struct {
	at   time.Time
	done chan struct{}
	apis kube.APIs
	err  error
}

func (p *Pool) open(dest destination.Cluster, config func() (*rest.Config, error)) *connection {
	ctx, cancel := p.newContext()
	c := &connection{pool: p, site: dest.Site, began: time.Now(), close: cancel, attempted: make(chan struct{})}
	go c.run(ctx, config)
	return c
}

func (c *connection) isHome() bool { return c.site == object.Site{} }

func (c *connection) run(ctx context.Context, loadConfig func() (*rest.Config, error)) {
	config, err := loadConfig()
	if err == nil {
		o := c.pool.options
		c.cluster, err = kube.New(ctx, config, kube.Options{Scheme: o.Scheme, Concurrency: o.Concurrency, UncachedReads: o.UncachedReads, OnChange: c.changed})
	}
	if err != nil {
		c.err = fmt.Errorf("its credentials cannot be used: %w", err)
		close(c.attempted)
		return
	}
	c.ping(ctx)
	close(c.attempted)
	for {
		select {
		case <-ctx.Done():
			c.setState("", errors.New("its settings have changed"))
			return
		case <-time.After(pingInterval):
		}
		if c.isHome() || c.ping(ctx) {
			c.rediscover(ctx)
		}
	}
}

func (c *connection) changed(change kube.Change) {
	change.Key.Cluster = c.site.Cluster
	if change.Key.IsCRD() {
		c.crdChanged.Store(true)
		c.pool.clusterChanged(c.site)
	}
	c.pool.changed(change)
}

func (c *connection) ping(ctx context.Context) (answered bool) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	version, err := c.cluster.Version(ctx)
	if c.setState(version, err) {
		c.pool.clusterChanged(c.site)
	}
	return err == nil
}

// updateVersion reads the cluster's Kubernetes version again. Unlike ping, it does not mark the cluster as down if that fails.
func (c *connection) updateVersion(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if version, err := c.cluster.Version(ctx); err == nil && c.setState(version, nil) {
		c.pool.clusterChanged(c.site)
	}
}

func (c *connection) setState(version string, err error) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = version != c.version || (err == nil) != (c.err == nil)
	if changed { // keep the first error: each retry's message has a different port number
		c.version, c.err = version, err
	}
	return changed
}

// get returns the cluster's client. If the cluster is known to be down, it fails at once instead of timing out.
func (c *connection) get(ctx context.Context) (*kube.Cluster, error) {
	if _, err := c.state(ctx); err != nil {
		return nil, err
	}
	return c.cluster, nil
}

func (c *connection) state(ctx context.Context) (version string, err error) {
	select {
	case <-c.attempted: // checked first, so that a known state is returned even if ctx has ended
	default:
		select {
		case <-c.attempted:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil && !c.isHome() {
		return "", fmt.Errorf("cluster %s: %w", cmp.Or(c.site.Via, c.site.Cluster), c.err)
	}
	return c.version, c.err
}

func (c *connection) isUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err == nil
}

// connected returns the cluster without waiting, or nil if it has no client yet.
func (c *connection) connected() *kube.Cluster {
	select {
	case <-c.attempted:
		return c.cluster
	default:
		return nil
	}
}

func (c *connection) listAPIs() *apiList {
	a := &apiList{at: time.Now(), done: make(chan struct{})}
	go func() {
		defer close(a.done)
		a.apis, a.err = c.cluster.APIs()
	}()
	return a
}

// apiVersions lists the cluster's APIs on first use. After that, rediscover keeps the list fresh in the background.
func (c *connection) apiVersions(ctx context.Context) (kube.APIs, error) {
	c.mu.Lock()
	if c.apis.Load() == nil {
		c.apis.Store(c.listAPIs())
	}
	c.mu.Unlock()
	a := c.apis.Load()
	select {
	case <-a.done:
		return a.apis, a.err
	case <-ctx.Done():
		return kube.APIs{}, context.Cause(ctx)
	}
}

func (c *connection) rediscover(ctx context.Context) {
	last := c.apis.Load()
	if last == nil {
		return
	}
	<-last.done
	interval := rediscoverInterval
	if len(last.apis.Unavailable) > 0 {
		interval = outageRediscoverInterval
	}
	if !c.crdChanged.Swap(false) && last.err == nil && time.Since(last.at) < interval {
		return
	}
	if c.isHome() { // the management cluster is not pinged, so check here whether it was upgraded
		c.updateVersion(ctx)
	}
	next := c.listAPIs()
	<-next.done
	if next.err != nil {
		c.crdChanged.Store(true) // so that the next ping tries again
		return
	}
	c.apis.Store(next)
	if !reflect.DeepEqual(last.apis, next.apis) {
		c.pool.clusterChanged(c.site)
	}
}
