package state_test

import (
	"slices"
	"testing"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

func TestTheIndexFollowsChangesToRecords(t *testing.T) {
	var index state.Index
	put := func(root, name, parent, namespace string) {
		record := &state.Record{Root: root, Name: name}
		record.Parent = parent
		record.Inventory = []object.Ref{{Key: object.Key{Kind: "ConfigMap", Namespace: namespace, Name: name}}}
		index.Put(record)
	}
	expect := func(what string, got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	parent, shop := object.Owner{Root: "prod", App: "parent"}, object.NamespaceRef("shop").Key

	put("prod", "b", "parent", "shop")
	put("prod", "a", "parent", "shop")
	put("staging", "c", "parent", "shop")
	expect("children", index.Children(parent), "a", "b")
	expect("in the namespace", index.InNamespace("prod", shop), "a", "b")

	put("prod", "a", "other", "blog")
	expect("children after a move", index.Children(parent), "b")
	expect("in the namespace after a move", index.InNamespace("prod", shop), "b")

	index.Delete(object.Owner{Root: "prod", App: "b"})
	index.Delete(object.Owner{Root: "staging", App: "c"})
	expect("children after a deletion", index.Children(parent))
	expect("names", index.Names("prod"), "a")
	expect("roots", index.Roots(), "prod")
}
