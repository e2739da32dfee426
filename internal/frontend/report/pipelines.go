package report

import (
	"cmp"
	"slices"

	"github.com/reconciler/reconciler/internal/model/state"
)

// Pipelines lists Pipelines.
type Pipelines struct {
	Pipelines []Pipeline `json:"pipelines"`
}

// Pipeline is the state of a Pipeline's images and stages.
type Pipeline struct {
	Root   string               `json:"root"`
	Name   string               `json:"name"`
	Error  string               `json:"error,omitempty"`
	Images []state.WatchedImage `json:"images,omitempty"`
	Stages []Stage              `json:"stages"`
}

// Stage is one stage. MayPromote is set in the API, if the caller may promote to it.
type Stage struct {
	state.StageStatus
	MayPromote bool `json:"mayPromote,omitempty"`
}

// NewPipelines reports the Pipelines that Git declares, sorted by name.
func NewPipelines(records []*state.Pipeline) []Pipeline {
	all := []Pipeline{}
	for _, record := range records {
		p := Pipeline{Root: record.Root, Name: record.Name, Error: record.Error, Images: record.Images, Stages: []Stage{}}
		for _, s := range record.Stages {
			stage := Stage{StageStatus: s.StageStatus}
			if s.Waits != "" && s.Request == nil && s.Proposed == nil { // it is no longer tried, so the last error is not what it waits for
				stage.Error = ""
			}
			p.Stages = append(p.Stages, stage)
		}
		if !record.Undeclared {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b Pipeline) int { return cmp.Or(cmp.Compare(a.Root, b.Root), cmp.Compare(a.Name, b.Name)) })
	return all
}

// Has reports whether one of the stages has an application.
func (p Pipeline) Has(app string) bool {
	return slices.ContainsFunc(p.Stages, func(s Stage) bool { return slices.Contains(s.Applications, app) })
}

// AddPipelines adds the Pipelines that have one of the status's applications, and those that have an error.
func (s *Status) AddPipelines(all []Pipeline) {
	s.Pipelines = slices.DeleteFunc(all, func(p Pipeline) bool {
		return p.Error == "" && !slices.ContainsFunc(s.Applications, func(a AppStatus) bool { return a.Root == p.Root && p.Has(a.Name) })
	})
}

func writePipelines(w *textWriter, all []Pipeline) {
	rows := [][]string{{"PIPELINE", "STAGE", "VERSIONS", "NEXT"}}
	for _, p := range all {
		for _, s := range p.Stages {
			rows = append(rows, []string{p.Name, s.Name, cmp.Or(s.Release.String(), "none"), s.next()})
		}
	}
	if len(rows) > 1 {
		w.table(rows)
	}
	for _, p := range all {
		if p.Error != "" {
			w.paragraph(red, "Pipeline %s does not run: %s", p.Name, p.Error)
		}
		for _, image := range p.Images {
			if image.Error != "" {
				w.paragraph(red, "Pipeline %s cannot follow %s: %s", p.Name, image.Newest.Name, image.Error)
			}
		}
	}
}

func (s Stage) next() string {
	switch {
	case s.Error != "":
		return s.Offer.String() + ": error: " + s.Error
	case s.Proposed != nil:
		return s.Proposed.Release.String() + ": waits for " + s.Proposed.PullRequest.URL
	case s.Offer == nil:
		return ""
	case s.Request != nil:
		return s.Offer.String() + ": " + s.Request.By + " has asked for it"
	}
	return s.Offer.String() + ": " + cmp.Or(s.Waits, "it is being written")
}

// Asked is the answer to a person who has asked for a promotion.
type Asked struct {
	Pipeline string `json:"pipeline"`
	Stage    Stage  `json:"stage"`
	// Stale says that no controller is running, so the request waits for one.
	Stale bool `json:"stale,omitempty"`
}

func (a Asked) write(w *textWriter) {
	if a.Stale {
		w.paragraph(yellow, "No controller is running. The next one promotes %s to %s, unless it finds a newer release.", a.Stage.Offer, a.Stage.Name)
		return
	}
	w.paragraph(plain, "The controller now promotes %s to %s. reconciler status shows the outcome.", a.Stage.Offer, a.Stage.Name)
}
