package lostfiles

import (
	"regexp"
	"slices"

	"github.com/reconciler/reconciler/internal/model/object"
)

// declaresDeleted goes by the text alone, since the file's name no longer tells its format.
func (f finder) declaresDeleted(name string) bool {
	content := f.files.content(f.source.Snapshot, name)
	kinds, names := fieldValues(content, "kind"), fieldValues(content, "name")
	return slices.ContainsFunc(f.search.ToDelete, func(key object.Key) bool { return kinds[key.Kind] && (names[key.Name] || names[templateAction]) })
}

// templateAction is the value of a field that a template fills in.
const templateAction = "{{"

// fieldValues returns the values of a field, wherever it stands in YAML, JSON, CUE or Jsonnet.
func fieldValues(text []byte, field string) map[string]bool {
	values := map[string]bool{}
	for _, m := range regexp.MustCompile(`\b`+field+`["']?\s*:\s*["']?([\w.:-]+|\{\{)`).FindAllSubmatch(text, -1) {
		values[string(m[1])] = true
	}
	return values
}

// formerSettings returns the fields that each vanished file set. It leaves out manifests, since all of one kind have much the same fields.
func (f finder) formerSettings(vanished []string) map[string][]string {
	settings := map[string][]string{}
	if !f.hasPast {
		return settings
	}
	for _, name := range vanished {
		if fields := fieldNames(f.past.Content(f.pastName(name))); !slices.Contains(fields, "metadata") {
			settings[name] = fields
		}
	}
	return settings
}

var fieldName = regexp.MustCompile(`([\w.-]+)(?:["']\s*:|:(?:\s|$))`)

// fieldNames returns, sorted, the names of the fields at any depth of YAML or JSON.
func fieldNames(text []byte) (names []string) {
	for _, m := range fieldName.FindAllSubmatch(text, -1) {
		names = append(names, string(m[1]))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mostlySame reports whether two sorted lists share at least half of the longer one. Half is also Git's threshold for a rename.
func mostlySame(a, b []string) bool {
	shared := 0
	for _, name := range a {
		if _, found := slices.BinarySearch(b, name); found {
			shared++
		}
	}
	return 2*shared >= max(len(a), len(b))
}
