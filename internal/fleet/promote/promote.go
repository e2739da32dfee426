// Package promote finds the edit that gives applications other versions of their images and charts.
//
// It does not interpret any format. It tries each place where the old version is written, renders the fleet again,
// and keeps the edit only if nothing but that version has changed, and only in the targets.
package promote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/release"
	"github.com/reconciler/reconciler/internal/render/helm"
	"github.com/reconciler/reconciler/internal/source"
)

// maxTrials limits the places that are tried in vain for one application.
const maxTrials = 200

// Request says which applications get which versions. A target that does not use an artifact stays as it is.
type Request struct {
	Targets []string
	Release release.Release
	// From names applications that have the release. Their Helm values tell where a chart takes a version.
	From []string
}

// Result is a proven edit. Edit changes nothing if Moves is empty.
type Result struct {
	Before, After *fleet.Fleet
	Edit          source.Edit
	Moves         []release.Move
	// Leftovers names the fields that mention an old image, and are not edited since they are not named image.
	Leftovers []string
}

// Refusal says why no edit does what was asked.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Loader renders the fleet with an edit.
type Loader func(context.Context, source.Edit) (*fleet.Fleet, error)

type search struct {
	Request
	load Loader
	// fleet is what edit gives.
	fleet        *fleet.Fleet
	edit         source.Edit
	readByOthers map[[2]string]bool
	// rejected remembers the candidates that were tried for the current artifact. Their value is nil if they had no effect on it.
	rejected map[candidateKey]*objection
}

// Plan finds the edit. before is the fleet without any.
func Plan(ctx context.Context, before *fleet.Fleet, load Loader, request Request) (*Result, error) {
	if err := request.check(before); err != nil {
		return nil, err
	}
	s := &search{Request: request, load: load, fleet: before, readByOthers: filesOfOthers(before, request.Targets)}
	for _, want := range request.Release {
		s.rejected = map[candidateKey]*objection{}
		for _, name := range request.Targets {
			for len(request.Release.Versions(want.Artifact)) == 1 && distance(s.fleet.App(name), want) > 0 {
				if err := s.step(ctx, s.fleet.App(name), want); err != nil {
					return nil, err
				}
			}
		}
	}
	moves := request.moves(before, s.fleet)
	return &Result{before, s.fleet, s.edit, moves, leftovers(before, s.fleet, moves)}, nil
}

func (r Request) check(f *fleet.Fleet) error {
	for _, name := range r.Targets {
		app := f.App(name)
		if app.Failed() && f.Root.Failed() { // that may be the cause, as when a project's file is broken
			return refuse("the root has an error, so no edit can be proven: %s", f.Root.Findings.Summary())
		} else if app.Failed() {
			return refuse("application %s has an error, so no edit can be proven: %s", name, app.Findings.Summary())
		}
		has := app.Release()
		for _, want := range r.Release.NewTo(has) {
			used := has.Versions(want.Artifact)
			switch offered := r.Release.Versions(want.Artifact); {
			case len(used) > 1:
				return refuse("%s uses %s, so it is unclear which to replace; edit them by hand", name, used)
			case len(offered) > 1:
				return refuse("it is unclear which version %s should get, of %s; choose one with --image", name, offered)
			case used[0].Digest != "" && want.Digest == "":
				return refuse("%s pins %s by a digest, and %s has none; give one, as in --image NAME=TAG@DIGEST", name, want.Artifact, want)
			}
		}
	}
	return nil
}

// distance counts the tags and digests of an artifact that are not yet as wanted.
func distance(app *fleet.App, want release.Item) (n int) {
	for _, use := range app.Uses() {
		if use.Artifact != want.Artifact || use.Is(want) {
			continue
		}
		if use.Tag != want.Tag && (use.Tag != "" || use.Digest == "") {
			n++
		}
		if use.Digest != want.Digest {
			n++
		}
	}
	return n
}

// step makes one edit that brings the targets closer. It changes a value where it is written, or else adds an override.
func (s *search) step(ctx context.Context, app *fleet.App, want release.Item) error {
	substitutions := substitutionsFor(app, want)
	files, err := filesOf(s.fleet, app)
	if err != nil {
		return err
	}
	var first *objection
	trials := 0
	// A base that another application reads is edited last, even if that one has overridden the version.
	isShared := func(f file) bool { return s.readByOthers[[2]string{f.snapshot.Repo, f.name}] && !f.declares }
	shared := slices.DeleteFunc(slices.Clone(files), func(f file) bool { return !isShared(f) })
	exclusive := slices.DeleteFunc(slices.Clone(files), isShared)
	for c := range concat(replacements(exclusive, app, want, substitutions), s.overrides(app, files, want, substitutions), replacements(shared, app, want, substitutions)) {
		objection, tried := s.rejected[c.key()]
		if !tried {
			if trials++; trials > maxTrials {
				break
			}
			var accepted bool
			var err error
			if accepted, objection, err = s.try(ctx, c, app, want); accepted || err != nil {
				return err
			}
			s.rejected[c.key()] = objection
		}
		if objection != nil && (first == nil || (objection.isThePlace && (!first.isThePlace || (first.isOverride && !objection.isOverride)))) {
			first = objection
		}
	}
	const notFound = "no edit of its files gives that version; the old one may be encrypted, computed, or come from a chart or a remote base"
	return refuse("%s cannot get %s: %s", app.Name, want, cmp.Or(first, &objection{text: notFound}).text)
}

// try renders a candidate, and takes it if it is proven.
func (s *search) try(ctx context.Context, c candidate, app *fleet.App, want release.Item) (accepted bool, _ *objection, _ error) {
	edit, err := s.edit.With(c.snapshot, c.name, c.content)
	if lockFile := path.Join(path.Dir(c.name), "Chart.lock"); err == nil && want.Chart && path.Base(c.name) == "Chart.yaml" {
		edit, err = relocked(edit, c, lockFile)
	}
	if err != nil {
		return false, &objection{text: fmt.Sprintf("%s has the version, and %v", c.place(), err)}, nil
	}
	trial, err := s.load(ctx, edit)
	if _, broken := errors.AsType[*fleet.RootError](err); broken {
		return false, &objection{text: fmt.Sprintf("after an edit of %s, %v", c.place(), err)}, nil
	} else if err != nil {
		return false, nil, err
	}
	p := proof{request: s.Request, before: s.fleet, after: trial, want: want, edited: c, target: app.Name}
	if accepted, objection := p.judge(); !accepted {
		return false, objection, nil
	}
	s.fleet, s.edit = trial, edit
	return true, nil, nil
}

// relocked adds the change of a chart's lock file, if it has one, that goes with a candidate.
func relocked(edit source.Edit, c candidate, lockFile string) (source.Edit, error) {
	lock, err := c.snapshot.View().ReadFile(lockFile)
	if errors.Is(err, fs.ErrNotExist) {
		return edit, nil
	} else if err == nil {
		lock, err = helm.Relock(c.text, c.content, lock)
	}
	if err != nil {
		return edit, err
	}
	return edit.With(c.snapshot, lockFile, lock)
}

// leftovers names the fields of the targets that still hold an image as it was, such as a variable.
func leftovers(before, after *fleet.Fleet, moves []release.Move) (fields []string) {
	for _, move := range moves {
		for _, name := range move.Applications {
			uses := before.App(name).Uses()
			old := uses[slices.IndexFunc(uses, func(use fleet.Use) bool { return use.Item == move.From })].Written
			for _, o := range after.App(name).Objects.All() {
				object.WalkLeaves(object.Mask(o.Unstructured).Object, nil, func(at object.Path, leaf any) {
					if text, _ := leaf.(string); !move.From.Chart && move.From.Version() != "" && len(occurrences([]byte(text), old)) > 0 {
						fields = append(fields, fmt.Sprintf("%s of %s in %s still has %s", at, o.Key(), name, old))
					}
				})
			}
		}
	}
	return fields
}

func (r Request) moves(before, after *fleet.Fleet) (moves []release.Move) {
	for _, name := range r.Targets {
		had := before.App(name).Release()
		for _, to := range after.App(name).Release().NewTo(had) {
			for _, from := range had.Versions(to.Artifact) {
				i := slices.IndexFunc(moves, func(m release.Move) bool { return m.From == from && m.To == to })
				if i >= 0 {
					moves[i].Applications = append(moves[i].Applications, name)
				} else if from != to {
					moves = append(moves, release.Move{From: from, To: to, Applications: []string{name}})
				}
			}
		}
	}
	return moves
}
