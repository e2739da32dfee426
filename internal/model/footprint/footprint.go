// Package footprint records which files a render read, and which Kubernetes APIs it depended on.
package footprint

import (
	"fmt"
	"maps"
	"path"
	"slices"
)

// Footprint lists the inputs of a render. It is compared with the footprint of the last sync, to avoid pruning objects
// that vanished by accident, as when app.yaml is renamed to app.yaml.bak. It is immutable.
type Footprint struct {
	// Files maps the repository path of each file that was read to a prefix of its Git blob ID.
	Files map[string]string `json:"files,omitempty"`
	// Others lists the files in the same directories that were not read. They existed already, so they are not mistaken for renames later.
	Others []string `json:"others,omitempty"`
	// APIs lists the Kubernetes APIs that a chart checked for, and found.
	APIs []string `json:"apis,omitempty"`
}

// SameNames reports whether two footprints list the same files and APIs. The content of the files may differ.
func (f Footprint) SameNames(o Footprint) bool {
	return maps.EqualFunc(f.Files, o.Files, func(string, string) bool { return true }) && slices.Equal(f.Others, o.Others) && slices.Equal(f.APIs, o.APIs)
}

// Only returns the part of the footprint that covers the named files and their directories.
func (f Footprint) Only(names []string) Footprint {
	part, folders := Footprint{Files: map[string]string{}}, map[string]bool{}
	for _, name := range names {
		if id, found := f.Files[name]; found {
			part.Files[name] = id
			folders[path.Dir(name)] = true
		}
	}
	part.Others = slices.DeleteFunc(slices.Clone(f.Others), func(name string) bool { return !folders[path.Dir(name)] })
	return part
}

// Union merges the files of two footprints. It drops their APIs.
func (f Footprint) Union(o Footprint) Footprint {
	both := Footprint{Files: map[string]string{}, Others: slices.Concat(f.Others, o.Others)}
	maps.Copy(both.Files, f.Files)
	maps.Copy(both.Files, o.Files)
	return both
}

// Loss is an input that a render used to have and has lost, although nobody removed it from Git.
type Loss struct {
	// A loss is one of two things. Either the file From was renamed to To, which the render does not read,
	// or the cluster has stopped serving the Kubernetes API that is named in API.
	From, To string
	API      string
}

func (l Loss) String() string {
	if l.API != "" {
		return "its chart asks for " + l.API + ", which the cluster no longer serves"
	}
	return fmt.Sprintf("%q was renamed to %q, which is not read", l.From, l.To)
}

// WithLosses returns f with the lost inputs copied back from the earlier footprint, and without the files that may be their new names.
// The next comparison then finds the losses again, for as long as one of those files is left.
func (f Footprint) WithLosses(before Footprint, losses []Loss, suspects []string) Footprint {
	f.Files, f.APIs = maps.Clone(f.Files), slices.Clone(f.APIs)
	for _, l := range losses {
		if l.API != "" {
			f.APIs = append(f.APIs, l.API)
			continue
		}
		f.Files[l.From] = before.Files[l.From]
	}
	for _, name := range suspects {
		delete(f.Files, name)
	}
	f.Others = slices.DeleteFunc(slices.Clone(f.Others), func(name string) bool { return slices.Contains(suspects, name) })
	return f
}
