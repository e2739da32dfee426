package object_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reconciler/reconciler/internal/model/object"
)

func TestPackingKeepsEveryValueAndItsType(t *testing.T) {
	content := map[string]any{
		"numbers": []any{int64(1), 1.0, int64(math.MinInt64), int64(math.MaxInt64), 1e300},
		"empty":   []any{nil, "", map[string]any{}, []any{}, false},
		"text":    map[string]any{"": "größe\x00", "invalid": "\xff"},
	}
	at := object.Position{File: "a.yaml", Line: 3}
	got := object.Pack(object.New(content, at)).Unpack()
	if diff := cmp.Diff(content, got.Object); diff != "" || got.Origin.Locate(nil) != at {
		t.Errorf("at %v, the content differs by:\n%s", got.Origin.Locate(nil), diff)
	}
}

func TestPackedObjectsAreComparedByContent(t *testing.T) {
	pack := func(value any, line int) object.Packed {
		return object.Pack(object.New(map[string]any{"a": "", "b": "", "c": "", "d": value}, object.Position{Line: line}))
	}
	if !pack("1", 1).SameContent(pack("1", 2)) || pack("1", 1).Digest() == pack(int64(1), 1).Digest() {
		t.Error("the position should not count, and the type should")
	}
}
