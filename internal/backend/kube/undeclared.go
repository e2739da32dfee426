package kube

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// undeclaredField is a subtree of a live object that the desired object does not mention.
type undeclaredField struct {
	path fieldpath.Path
	// fields holds path and everything below it.
	fields *fieldpath.Set
}

func (e undeclaredField) String() string { return strings.TrimPrefix(e.path.String(), ".") }

func (m *merger) fieldSet(u *unstructured.Unstructured) *fieldpath.Set {
	if value, err := m.typed(u); err == nil {
		if set, err := value.ToFieldSet(); err == nil {
			return set
		}
	}
	return nil
}

// undeclared returns the topmost fields of live that desired does not mention.
func (m *merger) undeclared(live, desired *unstructured.Unstructured) []undeclaredField {
	present, declared := m.fieldSet(live), m.fieldSet(desired)
	if present == nil || declared == nil {
		return nil // the object does not match its schema, which the dry run reports
	}
	mentioned := map[string]bool{".metadata.labels": true, ".metadata.annotations": true}
	for path := range declared.All() {
		for n := range path {
			mentioned[path[:n+1].String()] = true
		}
	}
	var all []undeclaredField
	for path := range present.All() {
		n := 1
		for n <= len(path) && mentioned[path[:n].String()] {
			n++
		}
		if n > len(path) {
			continue
		}
		i := slices.IndexFunc(all, func(e undeclaredField) bool { return e.path.Equals(path[:n]) })
		if i < 0 {
			top := path[:n].Copy()
			i = len(all)
			all = append(all, undeclaredField{path: top, fields: fieldpath.NewSet(top)})
		}
		all[i].fields.Insert(path.Copy())
	}
	return all
}

// additions returns the undeclared fields that people added with interactive tools.
func (m *merger) additions(live, desired *unstructured.Unstructured) []target.Addition {
	entries := entriesOf(live, isInteractive)
	if len(entries) == 0 {
		return nil
	}
	var additions []target.Addition
	for _, e := range m.undeclared(live, desired) {
		i := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return !fieldsOf(entry).Intersection(e.fields).Empty() })
		if i >= 0 && !strings.HasSuffix(e.String(), object.LastApplied) {
			additions = append(additions, target.Addition{Field: e.String(), Manager: entries[i].Manager, At: writtenAt(entries[i])})
		}
	}
	return additions
}

// Server-side apply keeps other managers' fields even if the result is invalid, such as two ports
// with one name, or both value and valueFrom. It removes only fields that we own. So to remove
// a conflicting field, we first take ownership of it, and then apply without it.

// resolveConflict looks for a minimal set of undeclared fields whose removal makes a rejected update valid.
// It returns the prediction without those fields, or nil if there is no such set. causes are the paths of the rejected fields.
// An error means that the server gave no verdict. That must not pass for a rejection, which would lead to a replacement.
func (pr *predictor) resolveConflict(ctx context.Context, m *merger, p target.Proposal, causes []string) (*target.Prediction, error) {
	// try returns nil if the update is still rejected.
	try := func(clashes []undeclaredField) (*unstructured.Unstructured, error) {
		merged, mergeErr := m.apply(claim(p.Live, clashes), p.Desired)
		if mergeErr != nil {
			return nil, nil
		}
		merged, err := pr.dryRunUpdate(ctx, p, merged)
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
			return nil, nil
		}
		return merged, err
	}
	suspects := slices.DeleteFunc(m.undeclared(p.Live, p.Desired), func(e undeclaredField) bool { return !e.near(causes) })
	if len(suspects) == 0 {
		return nil, nil
	}
	after, err := try(suspects)
	if err != nil || after == nil {
		return nil, err
	}
	for i := len(suspects) - 1; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(suspects), i, i+1)
		result, err := try(fewer)
		if err != nil {
			return nil, err
		}
		if result != nil {
			suspects, after = fewer, result
		}
	}
	return &target.Prediction{After: after, Claim: target.Claim{Clashes: fieldPaths(suspects)}}, nil
}

func fieldPaths(fields []undeclaredField) (all []string) {
	for _, e := range fields {
		all = append(all, e.String())
	}
	return all
}

// near reports whether e may be to blame for a rejection: e is outside metadata, and one of the rejected paths (causes) is under its parent.
func (e undeclaredField) near(causes []string) bool {
	var parent strings.Builder
	for _, element := range e.path[:len(e.path)-1] {
		if element.FieldName != nil {
			parent.WriteString(*element.FieldName + ".")
		}
	}
	return e.path[0].String() != ".metadata" &&
		slices.ContainsFunc(causes, func(cause string) bool { return strings.HasPrefix(fieldNames(cause), parent.String()) })
}
