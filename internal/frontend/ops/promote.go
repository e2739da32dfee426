package ops

import (
	"context"
	"slices"

	"github.com/reconciler/reconciler/internal/frontend/report"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/reconcile"
	"github.com/reconciler/reconciler/internal/reconcile/pipeline"
)

// Promote asks for what a Pipeline's stage is offered, without waiting for the soak.
type Promote struct {
	Expect string `json:"expect,omitempty" jsonschema_description:"The fingerprint of the plan that was shown. Another release is refused."`
}

// Promote records a person's request. name is [ROOT/]PIPELINE.
func (s Service) Promote(ctx context.Context, name, stage string, p Promote) (report.Asked, error) {
	records, err := s.Engine.Store().Pipelines.All(ctx)
	if err != nil {
		return report.Asked{}, err
	}
	var names []string
	found := slices.DeleteFunc(report.NewPipelines(records), func(known report.Pipeline) bool {
		names = append(names, known.Name)
		return known.Name != name && known.Root+"/"+known.Name != name
	})
	if len(found) == 0 {
		return report.Asked{}, reconcile.Absent("no controller runs a pipeline %q; %s", name, finding.Suggest(name, names, "see reconciler status"))
	} else if len(found) > 1 {
		return report.Asked{}, reconcile.Refuse("several roots have a pipeline %s; write one such as %s/%[1]s", name, found[0].Root)
	}
	asked, err := pipeline.Ask(ctx, s.Engine, found[0].Root, found[0].Name, stage, p.Expect)
	if err != nil {
		return report.Asked{}, err
	}
	roots, _ := s.Engine.Inspector().Roots(ctx) // the request is recorded either way
	stale := slices.ContainsFunc(roots, func(r reconcile.RootStatus) bool {
		return r.Identity == found[0].Root && !r.Unknown && len(r.Running) == 0
	})
	return report.Asked{Pipeline: found[0].Name, Stage: report.Stage{StageStatus: asked.StageStatus}, Stale: stale}, nil
}
