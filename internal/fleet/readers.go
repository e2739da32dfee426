package fleet

import (
	"cmp"
	"path"
	"slices"

	"github.com/reconciler/reconciler/internal/base/tags"
	"github.com/reconciler/reconciler/internal/source"
)

// rootReader is the name under which Loader.readers lists the root application. No other application can have it.
const rootReader = ""

// indexReaders brings Loader.readers from the last fleet to the next.
func (l *Loader) indexReaders(next *Fleet) {
	replace := func(name string, was, is *App) {
		if was == nil || is == nil || was.rendered != is.rendered || was.isParent() != is.isParent() {
			l.readers.Replace(name, was.inputTags(), is.inputTags())
		}
	}
	for was, is := range Changes(l.last, next) {
		replace(cmp.Or(was, is).Name, was, is)
	}
	replace(rootReader, cmp.Or(l.last, &Fleet{}).Root, next.Root)
}

// inputTags returns the tags of the commits that may change an application, which may be nil.
func (a *App) inputTags() (all []tags.Tag) {
	if a == nil || a.provenance == nil {
		return nil
	}
	for _, s := range a.provenance.sources {
		if s.result == nil {
			continue
		}
		repo := ""
		if s.snapshot != nil {
			repo = s.snapshot.Repo
		}
		all = append(all, s.result.Inputs.Tags(repo)...)
		if a.isParent() { // the DeclaredIn of its children lists the files beside those that were read
			for _, name := range s.result.Inputs.Files.Files() {
				all = append(all, source.Listing(repo, path.Dir(name)))
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (a *App) isParent() bool { return a.Parent == nil || len(a.declarations()) > 0 }
