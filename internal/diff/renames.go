package diff

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/state"
)

// renameDetector finds deletions that look accidental: a file was renamed to a name that
// is not rendered, such as app.yaml.txt, or the cluster has lost an API that a chart tests for.
type renameDetector struct {
	fleet  *fleet.Fleet
	report reporter
}

// lostFiles returns the renamed files and vanished APIs that would explain why an application deletes objects.
// An application that was renamed deletes what its new name does not declare, so that one's render is searched.
func (d renameDetector) lostFiles(s *subject, steps []Step) lostfiles.Found {
	var deleted []string
	for _, step := range steps {
		if step.Action == Delete && !terminating(step.Live) {
			deleted = append(deleted, step.Name)
		}
	}
	var app *fleet.App
	switch s.lifecycle {
	case Declared:
		app = s.app
	case Deleted:
		app = s.index.renamedTo(s.app)
	}
	if len(deleted) == 0 || app == nil {
		return lostfiles.Found{}
	}
	return d.search(d.fleet.Files().Render(app), s.record.Footprint, deleted)
}

// lostFromParent returns the renamed files and vanished APIs that would explain why a parent no longer declares an application.
func (d renameDetector) lostFromParent(r *state.Record, parent *fleet.App) []footprint.Loss {
	return d.search(d.fleet.Files().Render(parent), r.DeclaredIn, []string{r.Application.Metadata.Name, cmp.Or(r.Set, r.Name)}).Losses
}

// lostFromSet returns the renamed files and vanished APIs that would explain why an ApplicationSet no longer generates an application.
func (d renameDetector) lostFromSet(r *state.Record, set *fleet.Set) []footprint.Loss {
	// Look for the parent's renamed files only in their old folders. Moving a generator's file to another folder is a deliberate removal.
	declarer := lostfiles.Render{Sources: d.fleet.Files().Searched(set).Sources}
	for _, source := range d.fleet.Files().Render(set.Parent).Sources {
		source.Dir = ""
		declarer.Sources = append(declarer.Sources, source)
	}
	if losses := d.search(declarer, r.DeclaredIn, []string{r.Application.Metadata.Name}).Losses; len(losses) > 0 {
		return losses
	}
	// The application's folder counts as renamed only if most of its files turn up elsewhere. A few may be copies, as in a template folder.
	found := d.search(d.fleet.Files().Searched(set), footprint.Footprint{Files: r.Footprint.Files, Others: r.Footprint.Others}, nil)
	if 2*len(found.Losses) <= found.Gone {
		return nil
	}
	return found.Losses
}

func (d renameDetector) search(now lostfiles.Render, before footprint.Footprint, deleted []string) lostfiles.Found {
	found, err := now.Losses(lostfiles.Search{Before: before, ToDelete: deleted, Used: d.fleet.Files().Uses})
	if err != nil {
		d.report.failf("look for renamed files: %v", err)
	}
	return found
}

func describeLosses(losses []footprint.Loss) string {
	switch len(losses) {
	case 0:
		return ""
	case 1:
		return losses[0].String()
	}
	return fmt.Sprintf("%s, and %d more", losses[0], len(losses)-1)
}

// footprints returns two lists of files for the record: those that the objects are rendered from, and those that declare the Application.
// A file that seems renamed by accident stays listed until its deletions are approved, so that later plans notice the rename too.
func (d renameDetector) footprints(s *subject, lost lostfiles.Found, approved bool) (objects, declaredIn footprint.Footprint) {
	last := s.record
	if s.lifecycle != Declared || s.options.Rollback || s.options.Preview {
		return last.Footprint, last.DeclaredIn
	}
	objects, err := d.fleet.Files().Render(s.app).Footprint()
	declaredIn, declaredErr := d.fleet.Files().DeclaredIn(s.app)
	if err := errors.Join(err, declaredErr); err != nil {
		d.report.failf("list its files: %v", err)
		return last.Footprint, last.DeclaredIn
	}
	if !approved {
		objects = objects.WithLosses(last.Footprint, lost.Losses, lost.Suspects)
	}
	// An edit that changes no object and no file name is not worth a write of the record.
	if last.SyncedTo(s.app.Digest) && objects.SameNames(last.Footprint) && declaredIn.SameNames(last.DeclaredIn) {
		return last.Footprint, last.DeclaredIn
	}
	return objects, declaredIn
}
