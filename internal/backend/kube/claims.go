package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// This file computes the parts of a target.Claim, which are the changes to managedFields that must precede an apply.

// handoverManager is a field manager that owns spec.replicas after the field is removed from Git.
// Without an owner, the API server would reset the field to its default before the autoscaler writes it.
const handoverManager = target.Manager + "-handover"

func replicasField() *fieldpath.Set {
	return fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "replicas"))
}

// losesReplicas reports whether an apply would reset spec.replicas on an autoscaled object, because the field was removed from Git.
func (pr *predictor) losesReplicas(ctx context.Context, p target.Proposal) (bool, error) {
	declared, _ := object.At("spec", "replicas").Get(p.Desired.Object)
	if declared != nil || ourFields(p.Live).Intersection(replicasField()).Empty() {
		return false, nil
	}
	if p.Autoscaled {
		return true, nil
	}
	scalers, err := pr.reader.List(ctx, schema.GroupVersionKind{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"}, p.Live.GetNamespace())
	if errors.Is(err, target.ErrDenied) { // assume an autoscaler exists: scaling down by mistake is the worse error
		return true, nil
	}
	return slices.ContainsFunc(scalers, func(scaler *unstructured.Unstructured) bool {
		scaled, _ := object.ScaleTarget(scaler)
		return scaled == object.KeyOf(p.Live)
	}), err
}

// giveUpReplicas returns a copy of live in which handoverManager owns spec.replicas instead of us.
func giveUpReplicas(live *unstructured.Unstructured) *unstructured.Unstructured {
	entries := slices.DeleteFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == handoverManager })
	for i, entry := range entries {
		if isOurs(entry) {
			entries[i] = withFields(entry, fieldsOf(entry).Difference(replicasField()))
		}
	}
	keeper := metav1.ManagedFieldsEntry{Manager: handoverManager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: live.GetAPIVersion()}
	live = live.DeepCopy()
	live.SetManagedFields(append(entries, withFields(keeper, replicasField())))
	return live
}

// withoutFilledPlaceholders returns a copy of desired without the empty values that an operator has filled in
// on the live object, such as a webhook's caBundle. An apply would blank them again. It returns nil if there are none.
func withoutFilledPlaceholders(live, desired *unstructured.Unstructured, predecessors []string) (trimmed *unstructured.Unstructured) {
	isOperator := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != target.Manager && e.Subresource == "" && !isInteractive(e) && !slices.Contains(predecessors, e.Manager)
	}
	for _, entry := range entriesOf(live, isOperator) {
		for path := range fieldsOf(entry).Leaves().All() {
			if parent, name := locate(desired.Object, path); parent == nil || !isPlaceholder(name, parent[name]) {
				continue
			}
			if parent, name := locate(live.Object, path); parent == nil || isPlaceholder(name, parent[name]) {
				continue
			}
			if trimmed == nil {
				trimmed = desired.DeepCopy()
			}
			parent, name := locate(trimmed.Object, path)
			delete(parent, name)
		}
	}
	return trimmed
}

func isPlaceholder(name string, value any) bool {
	const encodedNewline = "Cg==" // kubebuilder's placeholder for caBundle
	switch value := value.(type) {
	case string:
		return value == "" || (name == "caBundle" && value == encodedNewline)
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return value == nil
}

// locate returns the map that contains the field at path, and the field's name. The map is nil if the field is absent.
func locate(content any, path fieldpath.Path) (parent map[string]any, name string) {
	parent, name = parentOf(content, path)
	if _, found := parent[name]; !found {
		return nil, ""
	}
	return parent, name
}

// parentOf is like locate, but also finds the map if only the field itself is absent.
func parentOf(content any, path fieldpath.Path) (parent map[string]any, name string) {
	for _, element := range path {
		items, _ := content.([]any)
		fields, _ := content.(map[string]any)
		content, parent = nil, nil
		switch {
		case element.FieldName != nil:
			parent, name = fields, *element.FieldName
			content = fields[name]
		case element.Key != nil:
			if i := slices.IndexFunc(items, func(item any) bool { return hasKey(item, *element.Key) }); i >= 0 {
				content = items[i]
			}
		}
	}
	return parent, name
}

func hasKey(item any, key value.FieldList) bool {
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(key, func(f value.Field) bool { return !value.Equals(f.Value, value.NewValueInterface(fields[f.Name])) })
}

// repairVersions moves the managedFields entries whose API version is no longer served to live's version.
// The API server rejects every apply while such an entry remains.
func repairVersions(ctx context.Context, api *apiClient, live *unstructured.Unstructured) (_ *unstructured.Unstructured, repaired bool) {
	if api.scheme.Recognizes(live.GroupVersionKind()) {
		return live, false
	}
	entries := live.GetManagedFields()
	for i, entry := range entries {
		if entry.APIVersion == live.GetAPIVersion() {
			continue
		}
		old := schema.FromAPIVersionAndKind(entry.APIVersion, live.GetKind())
		api.discovery.forget(old) // the version may have been removed since it was cached
		// Other discovery errors are left for the dry run to report.
		if _, err := api.discovery.find(ctx, old); errors.Is(err, target.ErrUnknownKind) {
			entries[i].APIVersion = live.GetAPIVersion()
			repaired = true
		}
	}
	if repaired {
		live = live.DeepCopy()
		live.SetManagedFields(entries)
	}
	return live, repaired
}

// Server-side apply deletes a field that was removed from Git only if no other manager owns it. It never deletes a default
// that was derived from the field: serviceAccountName, for example, comes back from its alias serviceAccount.
// We call such fields leftovers. To remove them, we first become their only owner, and then apply without them.

// leftovers returns the fields of live that desired does not declare, and whose values come from our last apply or from its defaults.
func (m *merger) leftovers(live, desired *unstructured.Unstructured) *fieldpath.Set {
	none, ours := fieldpath.NewSet(), ourFields(live)
	present, err := m.typed(live)
	if err != nil || ours.Empty() { // the dry run reports an object that does not match its schema
		return none
	}
	applied := object.RefOf(desired).Stub()
	extracted, _ := present.ExtractItems(ours.Leaves(), typed.WithAppendKeyFields()).AsValue().Unstructured().(map[string]any)
	maps.Copy(applied.Object, extracted)
	before, beforeErr := m.asCreated(applied)
	after, afterErr := m.asCreated(desired)
	if errors.Join(beforeErr, afterErr) != nil {
		return none
	}
	edit, editErr := before.Compare(after)
	drift, driftErr := before.Compare(present)
	declared := m.fieldSet(desired)
	if errors.Join(editErr, driftErr) != nil || declared == nil {
		return none
	}
	return edit.Removed.Union(edit.Modified).Difference(declared).Difference(drift.Removed).Difference(drift.Modified)
}

func (m *merger) typed(u *unstructured.Unstructured) (*typed.TypedValue, error) {
	return m.types.ObjectToTyped(&unstructured.Unstructured{Object: target.Content(u)}, typed.AllowDuplicates)
}

// asCreated returns an object with the defaults that it would get if it were new.
func (m *merger) asCreated(u *unstructured.Unstructured) (*typed.TypedValue, error) {
	defaulted, err := m.withDefaults(u)
	if err != nil {
		return nil, err
	}
	return m.typed(defaulted)
}

// stopsBeingHeadless reports whether desired drops clusterIP: None, which the server would silently keep on an update.
func stopsBeingHeadless(live, desired *unstructured.Unstructured) bool {
	address := func(u *unstructured.Unstructured) string {
		text, _, _ := unstructured.NestedString(u.Object, "spec", "clusterIP")
		list, _, _ := unstructured.NestedStringSlice(u.Object, "spec", "clusterIPs")
		return cmp.Or(text, strings.Join(list, ","))
	}
	serviceType, _, _ := unstructured.NestedString(desired.Object, "spec", "type")
	return isService(live) && address(live) == corev1.ClusterIPNone && address(desired) == "" &&
		serviceType != string(corev1.ServiceTypeExternalName) && ourFields(live).Has(fieldpath.MakePathOrDie("spec", "clusterIP"))
}

func isService(u *unstructured.Unstructured) bool {
	return u.GetKind() == "Service" && u.GetAPIVersion() == "v1"
}

// inherit returns a copy of live in which we own the fields of from, the tools that managed the object before us. It also returns
// from, or the zero value if they own nothing. After a client-side apply, we take only the last-applied fields, not the defaults.
func (m *merger) inherit(live *unstructured.Unstructured, from target.Predecessors) (*unstructured.Unstructured, target.Predecessors) {
	isPredecessor := func(e metav1.ManagedFieldsEntry) bool {
		return slices.Contains(from.Managers, e.Manager) && e.Subresource == ""
	}
	if len(entriesOf(live, isPredecessor)) == 0 {
		return live, target.Predecessors{}
	}
	inherited := fieldpath.NewSet()
	var others []metav1.ManagedFieldsEntry
	for _, entry := range live.GetManagedFields() {
		switch {
		case !isPredecessor(entry):
			others = append(others, entry)
		case slices.Contains(target.DeploymentTools(), entry.Manager): // keep the tool's labels and annotations, so that users can switch back
			inherited = inherited.Union(fieldsOf(entry).RecursiveDifference(fieldpath.NewSet(fieldpath.MakePathOrDie("metadata"))))
		case entry.Operation == metav1.ManagedFieldsOperationApply:
			inherited = inherited.Union(fieldsOf(entry))
		default:
			inherited = inherited.Union(fieldsOf(entry).Intersection(m.lastApplied(live)))
		}
	}
	tracking := fieldpath.NewSet(
		fieldpath.MakePathOrDie("metadata", "labels"), fieldpath.MakePathOrDie("metadata", "annotations"),
		fieldpath.MakePathOrDie("metadata", "labels", from.Label), fieldpath.MakePathOrDie("metadata", "annotations", object.InstallationAnnotation),
	)
	return withOwnership(live, others, inherited.Difference(tracking), fieldpath.NewSet()), from
}

// lastApplied returns the fields of the last client-side apply. It includes the last-applied annotation
// itself, so that our apply removes the annotation instead of leaving it out of date.
func (m *merger) lastApplied(live *unstructured.Unstructured) *fieldpath.Set {
	fields := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "annotations", object.LastApplied))
	last := &unstructured.Unstructured{}
	if kjson.Unmarshal([]byte(object.Annotation(live, object.LastApplied)), &last.Object) != nil || last.Object == nil {
		return fields
	}
	plain, _ := last.Object["stringData"].(map[string]any)
	if object.KeyOf(live).IsSecret() {
		for key := range plain {
			fields.Insert(fieldpath.MakePathOrDie("data", key))
		}
	}
	last.SetAPIVersion(live.GetAPIVersion())
	if odd := m.asIrregular(last); odd != nil {
		last = odd.unique
	}
	if declared := m.fieldSet(last); declared != nil {
		return fields.Union(declared)
	}
	return fields
}

// othersFields returns the fields that Replace=true removes: those that desired lacks and another field manager owns.
// It leaves out finalizers, owner references and the fields of Kubernetes' own controllers.
func (m *merger) othersFields(live, desired *unstructured.Unstructured) []undeclaredField {
	others := fieldpath.NewSet()
	for _, entry := range live.GetManagedFields() {
		if entry.Manager != target.Manager && entry.Subresource == "" && !strings.HasPrefix(entry.Manager, "kube-") {
			others = others.Union(fieldsOf(entry))
		}
	}
	return slices.DeleteFunc(m.undeclared(live, desired), func(e undeclaredField) bool {
		kept := []string{"metadata.finalizers", "metadata.ownerReferences", "metadata.annotations.deployment.kubernetes.io/revision"}
		return others.Intersection(e.fields).Empty() || slices.ContainsFunc(kept, func(field string) bool { return strings.HasPrefix(e.String(), field) })
	})
}
