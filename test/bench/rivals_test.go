package bench

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// times are what the script takes for its three commits.
type times struct{ first, base, one time.Duration }

// renderAll runs the format's own program on every core, over the first n applications.
func (s *session) renderAll(n int) []byte {
	outputs := make([][]byte, n)
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i := range n {
		group.Go(func() error {
			outputs[i] = s.run(0, nil, s.format.command(appName(i))...)
			return nil
		})
	}
	s.check(group.Wait())
	return bytes.Join(outputs, []byte("\n---\n"))
}

// script renders what has changed, and pipes it to one kubectl apply.
func (s *session) script() (t times) {
	c := s.newCluster()
	defer func() { c.stop() }()
	seen, kubeconfig := c.observe(), c.kubeconfig(0)
	land := func(apps, writes int) time.Duration {
		return seen.time(writes, func() {
			s.run(0, s.renderAll(apps), "kubectl", "--kubeconfig", kubeconfig, "apply", "--server-side", "--filename", "-")
		})
	}
	t.first = land(s.n, 5*s.n)
	s.repo.Write(s.format.base(1))
	t.base = land(s.n, s.n)
	t.one = median(9, func(round int) time.Duration {
		s.repo.Write(s.format.overlay(appName(0), round))
		return land(1, 1)
	})
	s.repo.Git("checkout", "--", ".")
	return t
}

// objectsAt returns the fleet's objects at a revision of the base. Applications differ only in name, so one render serves all.
func (s *session) objectsAt(revision int) (objects []*unstructured.Unstructured) {
	s.repo.Write(s.format.base(revision))
	defer s.repo.Git("checkout", "--", ".")
	sample := s.renderAll(1)
	for i := range s.n {
		objects = append(objects, s.decode(bytes.ReplaceAll(sample, []byte(appName(0)), []byte(appName(i))))...)
	}
	return objects
}

// floor writes only the changed objects, already rendered, on 16 connections.
func (s *session) floor() (o outcome) {
	c := s.newCluster()
	defer func() { c.stop() }()
	contender := *c.config
	contender.BearerToken = c.token
	seen, client := c.observe(), dynamic.NewForConfigOrDie(&contender)
	land := func(objects []*unstructured.Unstructured) cost {
		return costOf(c.usage, func() time.Duration {
			return seen.time(len(objects), func() { s.applyAll(client, namespace, objects) })
		})
	}
	objects := s.objectsAt(0)
	o.first = land(objects)
	o.base = land(slices.DeleteFunc(s.objectsAt(1), func(u *unstructured.Unstructured) bool { return u.GetKind() != "Deployment" }))
	settings := objects[slices.IndexFunc(objects, func(u *unstructured.Unstructured) bool { return u.GetKind() == "ConfigMap" })]
	o.one = median(9, func(round int) time.Duration {
		s.check(unstructured.SetNestedField(settings.Object, appName(round), "data", "revision"))
		return land([]*unstructured.Unstructured{settings}).took
	})
	return o
}

func (s *session) applyAll(client dynamic.Interface, namespace string, objects []*unstructured.Unstructured) {
	var group errgroup.Group
	group.SetLimit(16)
	for _, u := range objects {
		group.Go(func() error {
			_, err := client.Resource(resources()[u.GetKind()]).Namespace(namespace).Apply(s.Context(), u.GetName(), u, metav1.ApplyOptions{FieldManager: "floor"})
			return err
		})
	}
	s.check(group.Wait())
}

func (s *session) decode(stream []byte) (objects []*unstructured.Unstructured) {
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(stream)); ; {
		u := &unstructured.Unstructured{}
		err := decoder.Decode(&u.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		s.check(err)
		if u.IsList() {
			list, err := u.ToList()
			s.check(err)
			for i := range list.Items {
				objects = append(objects, &list.Items[i])
			}
		} else if u.Object != nil {
			objects = append(objects, u)
		}
	}
}
