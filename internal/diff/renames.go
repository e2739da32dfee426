package diff

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// renameDetector finds deletions that look accidental: a file was renamed to a name that
// is not rendered, such as app.yaml.txt, or the cluster has lost an API that a chart tests for.
type renameDetector struct {
	fleet  *fleet.Fleet
	index  *fleetIndex
	report reporter
}

// lostFiles returns the renamed files and vanished APIs that would explain why an application deletes objects.
func (d renameDetector) lostFiles(s *subject, steps []Step) lostfiles.Found {
	var deleted []object.Key
	for _, step := range steps {
		if step.Action == Delete && !terminating(step.Live) {
			deleted = append(deleted, step.Key)
		}
	}
	switch {
	case len(deleted) == 0:
		return lostfiles.Found{}
	case s.lifecycle == Declared:
		return d.search(d.fleet.Files().Render(s.app), lostfiles.Search{Before: s.record.Footprint, ToDelete: deleted})
	}
	return d.search(d.remainsOf(s.record), lostfiles.Search{Before: s.record.Footprint, ToDelete: deleted})
}

// remainsOf returns where to look for the files of a removed application: in its repositories and, if it was renamed, in the new one's render.
func (d renameDetector) remainsOf(removed *state.Record) lostfiles.Render {
	app := AppFromRecord(removed)
	render := d.fleet.Files().Former(app)
	if heir := d.index.heirOf(app, removed.Inventory); heir != nil {
		inherited := d.fleet.Files().Render(heir)
		render.Sources, render.APIs = append(inherited.Sources, render.Sources...), inherited.APIs
	}
	return render
}

// lostDeclaration returns the renamed files and vanished APIs that would explain why a parent or a set no longer declares an application.
// It looks in the application's own folder too, which nothing reads once the application is gone.
func (d renameDetector) lostDeclaration(r *state.Record, declarer lostfiles.Render) lostfiles.Found {
	declarer.Sources = slices.Concat(declarer.Sources, d.fleet.Files().Former(AppFromRecord(r)).Sources)
	return d.search(declarer, lostfiles.Search{Before: r.DeclaredIn, Also: r.Footprint, ToDelete: declarationsOf(r)})
}

// declarationsOf returns the objects that may have declared an application.
func declarationsOf(r *state.Record) []object.Key {
	keys := []object.Key{{Kind: "Application", Name: r.Application.Metadata.Name}}
	if r.Set != "" {
		keys = append(keys, object.Key{Kind: "ApplicationSet", Name: r.Set})
	}
	return keys
}

// lostFromSet returns the renamed files and vanished APIs that would explain why an ApplicationSet no longer generates an application.
func (d renameDetector) lostFromSet(r *state.Record, set *fleet.Set) lostfiles.Found {
	// Do not search all of the parent's folder, since retired generator files may be kept there on purpose.
	declarer := lostfiles.Render{Sources: d.fleet.Files().Searched(set).Sources}
	for _, source := range d.fleet.Files().Render(set.Parent).Sources {
		source.Dir = ""
		declarer.Sources = append(declarer.Sources, source)
	}
	if found := d.lostDeclaration(r, declarer); len(found.Losses) > 0 {
		return found
	}
	// The application's folder counts as renamed only if most of its files turn up elsewhere. A few may be copies, as in a template folder.
	// A folder that is renamed keeps the names of its files.
	own := footprint.Footprint{Files: r.Footprint.Files, Others: r.Footprint.Others, Namesakes: r.Footprint.Namesakes}
	found := d.search(d.fleet.Files().Searched(set), lostfiles.Search{Before: own})
	found.Losses = slices.DeleteFunc(found.Losses, func(l footprint.Loss) bool { return l.Unsure && path.Base(l.From) != path.Base(l.To) })
	if 2*len(found.Losses) <= found.Gone {
		return lostfiles.Found{}
	}
	return lostfiles.Found{Losses: found.Losses}
}

func (d renameDetector) search(now lostfiles.Render, search lostfiles.Search) lostfiles.Found {
	search.Survey = d.fleet.Files().Survey
	found, err := now.Losses(search)
	if err != nil {
		d.report.failf("look for renamed files: %v", err)
	}
	return found
}

// describeLosses names the surest loss, and counts the other APIs and misnamed files.
func describeLosses(losses []footprint.Loss) string {
	distinct := map[string]bool{}
	for _, loss := range losses {
		distinct[loss.To+loss.API] = true
	}
	switch len(distinct) {
	case 0:
		return ""
	case 1:
		return losses[0].String()
	}
	return fmt.Sprintf("%s, and %d more", losses[0], len(distinct)-1)
}

// footprints returns two lists of files for the record: those that the objects are rendered from, and those that declare the Application.
// A file that seems renamed by accident stays listed until its deletions are approved, so that later plans notice the rename too.
func (d renameDetector) footprints(s *subject, steps []Step, lost lostfiles.Found, approved bool) (objects, declaredIn footprint.Footprint) {
	last := s.record
	switch {
	case s.options.Rollback || s.options.Preview:
		return last.Footprint, last.DeclaredIn
	case s.lifecycle != Declared:
		return withFindings(last.Footprint, lost), withFindings(last.DeclaredIn, s.lostDeclaration)
	}
	objects, err := d.fleet.Files().Render(s.app).Footprint()
	declaredIn, declaredErr := d.fleet.Files().DeclaredIn(s.app)
	if err := errors.Join(err, declaredErr); err != nil {
		d.report.failf("list its files: %v", err)
		return last.Footprint, last.DeclaredIn
	}
	// Remember the old files while an object may be moving to another application. If its file is misnamed meanwhile, the search needs them.
	mayMove := func(step Step) bool {
		return (step.Moves && s.owns(step.Live)) || step.Hold.Is(hold.Unreadable) || step.Hold.Is(hold.Rendering)
	}
	if slices.ContainsFunc(steps, mayMove) {
		objects = objects.WithFilesOf(last.Footprint)
	}
	if !approved {
		objects = objects.WithLosses(lost.Before, lost.Losses, lost.Suspects)
	}
	// An edit that changes no object and no file name is not worth a write of the record.
	if last.SyncedTo(s.app.Digest) && objects.SameNames(last.Footprint) && declaredIn.SameNames(last.DeclaredIn) {
		return last.Footprint, last.DeclaredIn
	}
	return objects, declaredIn
}

// withFindings returns the footprint of a removed application, with where a search has found its files.
// A later search could miss them otherwise: they may be edited, and heirOf fails once the new owner has taken over the objects.
func withFindings(last footprint.Footprint, found lostfiles.Found) footprint.Footprint {
	if len(found.Losses) == 0 || len(found.Before.Files) == 0 {
		return last
	}
	return found.Before.WithLosses(found.Before, found.Losses, found.Suspects)
}
