package render

import (
	"github.com/reconciler/reconciler/internal/finding"
	"github.com/reconciler/reconciler/internal/render/document"
	"github.com/reconciler/reconciler/internal/render/generated"
	"github.com/reconciler/reconciler/internal/render/job"
)

// replayed is a render in which each generated value is the one that the application has had.
type replayed struct {
	generated.Outcome
	out    document.Output
	pass   job.Pass
	stored *generated.Ledger
}

func renderingOf(out document.Output, pass job.Pass) generated.Rendering {
	return generated.Rendering{Objects: out.Objects, Calls: pass.Calls, Failed: out.Findings.Failed()}
}

func replay(j *job.Job, request Request, other generated.Rendering) (r replayed) {
	render := func(draw generated.Draw) generated.Rendering {
		out, pass := run(j, request, job.Pass{Draw: draw})
		if !draw.Skewed {
			r.out, r.pass = out, pass
		}
		return renderingOf(out, pass)
	}
	remembered, err := j.Remembered()
	if r.stored = remembered.Ledger; err == nil {
		r.Outcome, err = generated.Replay(generated.Source{Stored: r.stored, Epoch: remembered.Epoch, Other: other, Render: render, Live: j.Peek, Applied: j.Applied})
	}
	if err != nil {
		r.out = document.Failure(finding.InSetting("", "keep the values that its chart generates: %v", err))
	}
	return r
}
