package lostfiles

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/reconciler/reconciler/internal/model/object"
)

// templateAction is the value of a field that a template fills in.
const templateAction = "{{"

var (
	kindValue = regexp.MustCompile(`\bkind["']?\s*:\s*["']?([\w.:-]+|\{\{)`)
	nameValue = regexp.MustCompile(`\bname["']?\s*:\s*["']?([\w.:-]+|\{\{)`)
	fieldName = regexp.MustCompile(`([\w.-]+)(?:["']\s*:|:(?:\s|$))`)
)

// outline is what the search needs of a file's content. It goes by the text alone, since a misnamed file's name no longer tells its format.
type outline struct {
	// kinds and names have the values of kind and name, wherever they stand in YAML, JSON, CUE or Jsonnet. All lists are sorted.
	kinds, names []string
	// fields has the names of the fields, at any depth.
	fields []string
	// isManifest says that the file begins with a Kubernetes object.
	isManifest bool
}

func outlineOf(text []byte) outline {
	o := outline{kinds: captures(kindValue, text), names: captures(nameValue, text), fields: captures(fieldName, text)}
	if has(o.fields, "apiVersion") {
		var first metav1.TypeMeta
		o.isManifest = yaml.Unmarshal(text, &first) == nil && first.APIVersion != "" && first.Kind != ""
	}
	return o
}

func (o outline) declaresAny(keys []object.Key) bool {
	return slices.ContainsFunc(keys, func(key object.Key) bool {
		return has(o.kinds, key.Kind) && (has(o.names, key.Name) || has(o.names, templateAction))
	})
}

// captures returns, sorted, the distinct values of a pattern's group.
func captures(pattern *regexp.Regexp, text []byte) (values []string) {
	for _, m := range pattern.FindAllSubmatch(text, -1) {
		values = append(values, string(m[1]))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func has(sorted []string, value string) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}
