package kube

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/reconciler/reconciler/internal/model/object"
)

// thing has its keys in the order of a custom resource, and decoys of each field that handle looks for.
func thing(name string, version int, annotation string) []byte {
	return fmt.Appendf(nil, `{"data": {"metadata": {"name": "decoy"}, "value": "%[1]s at %[2]d"}, "metadata": {
"annotations": {"note": "{\"name\": \"decoy\"}", %[3]q: "root", %[4]q: "app"}, "labels": {"name": "decoy", %[5]q: "decoy"},
"managedFields": [{"name": "decoy", "resourceVersion": "1"}], "name": %[1]q, "namespace": "shop", "resourceVersion": "%[2]d"}}`,
		name, version, annotation, object.TrackingAnnotation, object.RootAnnotation)
}

func newTestWatch(t *testing.T, onChange func(Change)) (*watch, func(apiwatch.EventType, []byte)) {
	w := newWatch(newWatchCache(t.Context(), nil, onChange), resource{}, scope{namespace: "shop"}, nil)
	return w, func(event apiwatch.EventType, text []byte) {
		if err := w.handle(event, text); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyNewVersionsOfWantedObjectsAreChanges(t *testing.T) {
	var changes []string
	w, send := newTestWatch(t, func(c Change) { changes = append(changes, fmt.Sprint(c.Key.Name, len(c.Sides()))) })
	send(apiwatch.Added, thing("ours", 10, object.RootAnnotation))
	send(apiwatch.Modified, thing("ours", 10, object.RootAnnotation))
	send(apiwatch.Modified, thing("ours", 9, object.RootAnnotation))
	send(apiwatch.Deleted, thing("ours", 9, object.RootAnnotation))
	send(apiwatch.Added, thing("theirs", 11, "other"))
	if _, known := w.get(object.Key{Namespace: "shop", Name: "theirs"}); known {
		t.Error("an object that is not cached counts as absent")
	}
	send(apiwatch.Modified, thing("theirs", 12, "other"))
	send(apiwatch.Modified, thing("ours", 13, "other"))
	send(apiwatch.Deleted, thing("ours", 14, "other"))
	send(apiwatch.Bookmark, []byte(`{"metadata": {"resourceVersion": "15"}}`))
	if got, want := strings.Join(changes, " "), "ours1 theirs1 ours2 ours1"; got != want || w.version != "15" {
		t.Errorf("got %q at version %s, want %q", got, w.version, want)
	}
}

func TestManyObjectsAreCompressedAndReadBack(t *testing.T) {
	const count = 2 * minCompressed
	w, send := newTestWatch(t, func(Change) {})
	for i := range count {
		send(apiwatch.Added, thing(fmt.Sprint("thing-", i), i, object.RootAnnotation))
	}
	runtime.GC() // drops the decoded objects
	for i := range count {
		name := fmt.Sprint("thing-", i)
		live, _ := w.get(object.Key{Namespace: "shop", Name: name})
		if value, _ := object.At("data", "value").Get(live.Object); value != fmt.Sprint(name, " at ", i) {
			t.Fatalf("%s has the value %q", name, value)
		}
	}
	last := w.objects[objectName{"shop", fmt.Sprint("thing-", count-1)}]
	if len(last.encoded) > len(last.text())/3 {
		t.Errorf("%d bytes take %d", len(last.text()), len(last.encoded))
	}
}
