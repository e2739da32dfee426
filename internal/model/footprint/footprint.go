// Package footprint records which files a render read, and which Kubernetes APIs it depended on.
package footprint

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Footprint lists the inputs of a render. It is compared with the footprint of the last sync, to avoid pruning objects
// that vanished by accident, as when app.yaml is renamed to app.yaml.bak. It is immutable.
type Footprint struct {
	// Files maps the repository path of each file that was read to a prefix of its Git blob ID.
	Files map[string]string `json:"files,omitempty"`
	// Others lists the files in the same directories that were not read. They existed already, so they are not mistaken for renames later.
	Others []string `json:"others,omitempty"`
	// Namesakes has the blob ID prefix of each of the Others that is named like a file that was read, as a.yaml.bak is like a.yaml.
	// If it changes, that file may have been moved onto it.
	Namesakes map[string]string `json:"namesakes,omitempty"`
	// Misnamed maps each of the Files that seems renamed by accident to its new name.
	Misnamed map[string]string `json:"misnamed,omitempty"`
	// APIs lists the Kubernetes APIs that a chart checked for, and found.
	APIs []string `json:"apis,omitempty"`
}

// SameNames reports whether two footprints list the same files and APIs. The content of the files that were read may differ.
func (f Footprint) SameNames(o Footprint) bool {
	return maps.EqualFunc(f.Files, o.Files, func(string, string) bool { return true }) && slices.Equal(f.Others, o.Others) &&
		maps.Equal(f.Namesakes, o.Namesakes) && maps.Equal(f.Misnamed, o.Misnamed) && slices.Equal(f.APIs, o.APIs)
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
	part.Others, part.Namesakes = f.Others, f.Namesakes
	return part.withoutOthers(func(name string) bool { return !folders[path.Dir(name)] })
}

func (f Footprint) withoutOthers(drop func(name string) bool) Footprint {
	f.Others = slices.DeleteFunc(slices.Clone(f.Others), drop)
	f.Namesakes = maps.Clone(f.Namesakes)
	maps.DeleteFunc(f.Namesakes, func(name, _ string) bool { return drop(name) })
	return f
}

// Union merges the files of two footprints. It drops their APIs.
func (f Footprint) Union(o Footprint) Footprint {
	both := Footprint{Files: map[string]string{}, Others: slices.Concat(f.Others, o.Others), Namesakes: map[string]string{}}
	for _, part := range []Footprint{f, o} {
		maps.Copy(both.Files, part.Files)
		maps.Copy(both.Namesakes, part.Namesakes)
	}
	return both
}

// Moved returns the footprint as it would be if a folder had been at another path.
func (f Footprint) Moved(from, to string) Footprint {
	move := func(name string) string {
		if rest, below := strings.CutPrefix(name, from+"/"); below {
			return path.Join(to, rest)
		}
		return name
	}
	moved := Footprint{Files: map[string]string{}, Namesakes: map[string]string{}, Misnamed: map[string]string{}, APIs: f.APIs}
	for name, id := range f.Files {
		moved.Files[move(name)] = id
	}
	for _, name := range f.Others {
		moved.Others = append(moved.Others, move(name))
	}
	for name, id := range f.Namesakes {
		moved.Namesakes[move(name)] = id
	}
	for name, newName := range f.Misnamed {
		moved.Misnamed[move(name)] = move(newName)
	}
	return moved
}

// WithFilesOf returns f with the files that only an earlier footprint lists.
func (f Footprint) WithFilesOf(before Footprint) Footprint {
	f.Files = before.Union(f).Files
	return f
}

// Loss is an input that a render used to have and has lost, although nobody removed it from Git.
type Loss struct {
	// A loss is one of two things. Either the file From was renamed to To, which the render does not read,
	// or the cluster has stopped serving the Kubernetes API that is named in API.
	From, To string
	API      string
	// Unsure says that To may be an old file, since no earlier commit is at hand.
	Unsure bool
}

func (l Loss) String() string {
	if l.API != "" {
		return "its chart asks for " + l.API + ", which the cluster no longer serves"
	}
	if l.Unsure {
		return fmt.Sprintf("%q may be renamed to %q, which is not read; no earlier commit shows whether that file is new", l.From, l.To)
	}
	return fmt.Sprintf("%q seems renamed to %q, which is not read", l.From, l.To)
}

// WithLosses returns f with the lost inputs copied back from the earlier footprint, and without the files that may be their new names.
// The next comparison then finds the losses again, for as long as one of those files is left.
func (f Footprint) WithLosses(before Footprint, losses []Loss, suspects []string) Footprint {
	f.Files, f.APIs = maps.Clone(f.Files), slices.Clone(f.APIs)
	f.Misnamed = map[string]string{}
	for _, l := range losses {
		if l.API != "" {
			f.APIs = append(slices.DeleteFunc(f.APIs, func(api string) bool { return api == l.API }), l.API)
			continue
		}
		f.Files[l.From] = before.Files[l.From]
		f.Misnamed[l.From] = l.To
	}
	for _, name := range suspects {
		delete(f.Files, name)
	}
	return f.withoutOthers(func(name string) bool { return slices.Contains(suspects, name) })
}
