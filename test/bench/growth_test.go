package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// BenchmarkGrowth changes one thing at a time, against a plain run.
func BenchmarkGrowth(b *testing.B) {
	ctl := newSession(b, *size).newCluster().newController(0)
	first, memory := ctl.first(), ctl.peak()
	ctl.close()
	part := func(name string, measure func(*testing.B, table)) {
		b.Run(name, func(b *testing.B) {
			t := newTable(name)
			defer t.print()
			measure(b, t)
		})
	}
	part("latency", func(b *testing.B, t table) {
		ctl := newSession(b, *size).newCluster().newController(50 * time.Millisecond)
		t.ratio("First sync at 50 ms", ctl.first(), "at none", first, 2)
	})
	part("foreign", func(b *testing.B, t table) {
		c := newSession(b, *size).newCluster()
		c.addForeign(50_000)
		ctl := c.newController(0)
		ctl.first()
		t.compare("Peak memory, 50,000 other objects", ctl.peak(), "none", memory, "MiB", 1.1)
	})
}

// addForeign puts objects of the workload's kinds into its very namespace, where no watch can avoid them.
func (c *cluster) addForeign(count int) {
	var objects []*unstructured.Unstructured
	for sample := c.decode(c.renderAll(1)); len(objects) < count; {
		u := sample[len(objects)%len(sample)].DeepCopy()
		u.SetName(fmt.Sprint("other-", len(objects)))
		if u.GetKind() == "Service" {
			c.check(unstructured.SetNestedField(u.Object, corev1.ClusterIPNone, "spec", "clusterIP"))
		}
		objects = append(objects, u)
	}
	c.applyAll(dynamic.NewForConfigOrDie(c.config), namespace, objects)
}
