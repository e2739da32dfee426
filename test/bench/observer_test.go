package bench

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
)

func resources() map[string]schema.GroupVersionResource {
	return map[string]schema.GroupVersionResource{
		"ConfigMap":      {Version: "v1", Resource: "configmaps"},
		"Service":        {Version: "v1", Resource: "services"},
		"ServiceAccount": {Version: "v1", Resource: "serviceaccounts"},
		"Deployment":     {Group: "apps", Version: "v1", Resource: "deployments"},
		"NetworkPolicy":  {Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"},
	}
}

// observer sees each write to the workload from outside. With no controllers, nobody else writes.
type observer struct {
	*testing.B
	writes chan write
}

type write struct {
	name string
	at   time.Time
}

func (c *cluster) observe() *observer {
	o := &observer{B: c.B, writes: make(chan write, 20*c.n+100)}
	ctx, cancel := context.WithCancel(c.Context())
	stop := c.stop
	c.stop = func() {
		cancel()
		stop()
	}
	for _, resource := range resources() {
		client := metadata.NewForConfigOrDie(c.config).Resource(resource).Namespace(namespace)
		list, err := client.List(ctx, metav1.ListOptions{Limit: 1})
		c.check(err)
		stream, err := toolswatch.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: client.Watch})
		c.check(err)
		go func() {
			for event := range stream.ResultChan() {
				if seen, ok := event.Object.(*metav1.PartialObjectMetadata); ok {
					o.writes <- write{seen.Name, time.Now()}
				}
			}
		}()
	}
	return o
}

// observeEtcd is for a workload in many namespaces, whose names have a prefix.
// A watch of all namespaces at the API server would have to sift the controller's state too.
func observeEtcd(prefix string, resources []string, clusters ...*cluster) *observer {
	o := &observer{B: clusters[0].B, writes: make(chan write, (len(resources)+1)*clusters[0].n)}
	for _, c := range clusters {
		c.watchEtcd(prefix, resources, func(w write) { o.writes <- w })
	}
	return o
}

// next returns the next write.
func (o *observer) next() write {
	select {
	case w := <-o.writes:
		return w
	case <-time.After(patience):
		o.Fatal("gave up waiting for a write")
		return write{}
	}
}

// time returns how long it took from the start of act until so many writes were seen.
func (o *observer) time(writes int, act func()) time.Duration {
	if len(o.writes) > 0 {
		o.Fatalf("there were %d more writes than were called for, the first to %s", len(o.writes), o.next().name)
	}
	began, last := time.Now(), time.Time{}
	act()
	for range writes {
		if w := o.next(); w.at.After(last) {
			last = w.at
		}
	}
	return last.Sub(began)
}
