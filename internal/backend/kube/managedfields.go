package kube

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/reconciler/reconciler/internal/model/target"
)

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(entry.FieldsV1.GetRawReader()) // the API server has validated the field set
	}
	return set
}

func withFields(entry metav1.ManagedFieldsEntry, set *fieldpath.Set) metav1.ManagedFieldsEntry {
	raw, _ := set.ToJSON() // cannot fail: the set was read from JSON
	entry.FieldsType, entry.FieldsV1 = "FieldsV1", &metav1.FieldsV1{Raw: raw}
	return entry
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == target.Manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// entriesOf returns the managedFields entries for which wanted is true. wanted sees an entry without its fields and time.
// Converting those is slow, and most objects have no entry that the caller needs.
func entriesOf(u *unstructured.Unstructured, wanted func(metav1.ManagedFieldsEntry) bool) []metav1.ManagedFieldsEntry {
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "managedFields") // a missing field is nil
	all, _ := field.([]any)
	kept := slices.DeleteFunc(slices.Clone(all), func(item any) bool {
		fields, _ := item.(map[string]any)
		text := func(name string) string {
			value, _ := fields[name].(string)
			return value
		}
		return !wanted(metav1.ManagedFieldsEntry{
			Manager: text("manager"), Operation: metav1.ManagedFieldsOperationType(text("operation")),
			APIVersion: text("apiVersion"), Subresource: text("subresource"),
		})
	})
	only := unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"managedFields": kept}}}
	return only.GetManagedFields()
}

// ourFields returns the fields that our field manager has applied.
func ourFields(live *unstructured.Unstructured) *fieldpath.Set {
	if entries := entriesOf(live, isOurs); len(entries) > 0 {
		return fieldsOf(entries[0])
	}
	return fieldpath.NewSet()
}

// isInteractive reports whether a field manager is a tool that people use by hand, such as kubectl or a dashboard.
func isInteractive(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource != "status" && slices.ContainsFunc(
		[]string{"kubectl", "k9s", "Mozilla", "node-fetch", "dashboard", "headlamp"},
		func(tool string) bool { return strings.HasPrefix(entry.Manager, tool) })
}

func writtenAt(entry metav1.ManagedFieldsEntry) time.Time {
	if entry.Time == nil {
		return time.Time{}
	}
	return entry.Time.UTC()
}

// withOwnership returns a copy of live whose managedFields are built from managers. Our field manager
// gains the fields in ours. Every other manager loses the fields in claimed, and their children.
func withOwnership(live *unstructured.Unstructured, managers []metav1.ManagedFieldsEntry, ours, claimed *fieldpath.Set) *unstructured.Unstructured {
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range managers {
		if isOurs(entry) {
			ours = ours.Union(fieldsOf(entry))
		} else {
			entries = append(entries, withFields(entry, fieldsOf(entry).RecursiveDifference(claimed)))
		}
	}
	entry := metav1.ManagedFieldsEntry{Manager: target.Manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion()}
	live = live.DeepCopy()
	live.SetManagedFields(append(entries, withFields(entry, ours)))
	return live
}

// claim returns a copy of live in which we are the only owner of the given fields and their children.
func claim(live *unstructured.Unstructured, clashes []undeclaredField) *unstructured.Unstructured {
	claimed := fieldpath.NewSet()
	for _, e := range clashes {
		claimed = claimed.Union(e.fields)
	}
	return withOwnership(live, live.GetManagedFields(), claimed, claimed)
}

// takeOver returns a copy of live in which we are the only owner of the given fields. Unlike in claim, their children keep their owners.
func takeOver(live *unstructured.Unstructured, fields *fieldpath.Set) *unstructured.Unstructured {
	entries := live.GetManagedFields()
	for i, entry := range entries {
		if !isOurs(entry) && entry.Subresource == "" {
			entries[i] = withFields(entry, fieldsOf(entry).Difference(fields))
		}
	}
	return withOwnership(live, entries, fields, fieldpath.NewSet())
}

// overwrites returns the fields whose values a write changes although another field manager has set them.
// It compares managedFields, because server-side apply takes a field from its owner exactly when it changes the value.
func overwrites(live, after *unstructured.Unstructured, predecessors []string) (taken []target.Addition) {
	others := entriesOf(live, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != target.Manager && e.Subresource != "status" && !slices.Contains(predecessors, e.Manager)
	})
	if len(others) == 0 {
		return nil
	}
	later := after.GetManagedFields()
	if len(later) == 0 {
		return nil
	}
	for _, entry := range others {
		lost := fieldsOf(entry)
		for _, now := range later {
			if now.Manager != target.Manager {
				lost = lost.Difference(fieldsOf(now))
			}
		}
		lost.Leaves().Iterate(func(p fieldpath.Path) {
			taken = append(taken, target.Addition{Field: strings.TrimPrefix(p.String(), "."), Manager: entry.Manager, At: writtenAt(entry), Query: jqPath(p)})
		})
	}
	return taken
}

// withoutLaterWrites takes out of a dry run's result what others have written since live was read, so that it does not pass for our change.
func withoutLaterWrites(result, live *unstructured.Unstructured) *unstructured.Unstructured {
	if result.GetResourceVersion() == live.GetResourceVersion() { // a dry run keeps the version that it started from
		return result
	}
	ours, theirs := fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range slices.Concat(live.GetManagedFields(), result.GetManagedFields()) {
		if entry.Manager == target.Manager {
			ours = ours.Union(fieldsOf(entry))
		} else {
			theirs = theirs.Union(fieldsOf(entry))
		}
	}
	leaves := theirs.Leaves()
	for path := range theirs.Difference(ours).All() {
		parent, name := parentOf(result.Object, path)
		formerParent, _ := parentOf(live.Object, path)
		switch former, existed := formerParent[name]; {
		case parent == nil || formerParent == nil || hasBelow(ours, path):
		case !existed:
			delete(parent, name)
		case parent[name] == nil || leaves.Has(path):
			parent[name] = runtime.DeepCopyJSONValue(former)
		}
	}
	return result
}

// hasBelow reports whether a set has a field inside the one at path.
func hasBelow(set *fieldpath.Set, path fieldpath.Path) bool {
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return !set.Empty()
}

var plainName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// jqPath formats a field path for jqPathExpressions in ignoreDifferences.
func jqPath(p fieldpath.Path) string {
	var b strings.Builder
	for _, step := range p {
		switch {
		case step.FieldName != nil && plainName.MatchString(*step.FieldName):
			b.WriteString("." + *step.FieldName)
		case step.FieldName != nil:
			name, _ := json.Marshal(*step.FieldName) // a string always encodes
			fmt.Fprintf(&b, ".%s", name)
		case step.Key != nil:
			var tests []string
			for _, field := range *step.Key {
				text, _ := value.ToJSON(field.Value) // cannot fail: the value was read from JSON
				tests = append(tests, fmt.Sprintf(".%s == %s", field.Name, text))
			}
			fmt.Fprintf(&b, "[] | select(%s) | ", strings.Join(tests, " and "))
		default:
			b.WriteString("[]")
		}
	}
	return strings.TrimSuffix(b.String(), " | ")
}
