package kustomize

import (
	"slices"

	"sigs.k8s.io/kustomize/api/types"
)

// Kustomize configures a label transformer by writing its list of fields as YAML and parsing it, which takes a quarter of a small build.
// It does so for each entry of labels, and once more for commonLabels, even if there are none.

// labelUse is what a build's kustomizations have done with labels so far.
type labelUse struct {
	// folded says that foldLabels has changed a kustomization.
	folded bool
	// distinct says that labels and commonLabels may give different results: they may have different fields, or leave annotations.
	distinct bool
}

// foldLabels writes the last entry of labels as commonLabels if that means the same, which saves one transformer.
// If a kustomization that is read later makes the two differ, the build restarts.
func (b *build) foldLabels(k *types.Kustomization) {
	if len(k.Configurations)+len(k.Crds) > 0 || slices.Contains(k.BuildMetadata, types.TransformerAnnotations) {
		b.labels.distinct = true
		b.needs.keepLabels = b.needs.keepLabels || b.labels.folded
	}
	common := &k.CommonLabels //nolint:staticcheck // deprecated, but cheaper
	if b.mode.keepLabels || b.labels.distinct || len(k.Labels) == 0 || len(*common) > 0 {
		return
	}
	last := k.Labels[len(k.Labels)-1]
	if last.IncludeSelectors && len(last.FieldSpecs) == 0 && len(last.Pairs) > 0 {
		*common = last.Pairs
		k.Labels = k.Labels[:len(k.Labels)-1]
		b.labels.folded = true
	}
}
