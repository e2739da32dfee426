package diff

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/taint"
)

// approver releases the steps that a person has approved. To each step that still needs approval, it adds the command that gives it.
type approver struct{ *subject }

type approval struct {
	digest   string // identifies the steps to approve, or is "" if nothing needs approval
	approved bool
	uids     []types.UID
	hold     *hold.Hold // set if no step needs approval, but removing the application does
}

func (a approver) approve(steps []Step) (result approval) {
	lift := func(s *Step) {
		s.Hold = nil
		result.uids = append(result.uids, s.approvalID())
	}
	var held []*Step
	for i := range steps {
		switch s := &steps[i]; {
		case !s.Hold.Is(hold.Approval):
		case a.approvedEarlier(s):
			lift(s)
		default:
			held = append(held, s)
		}
	}
	removalOnly := a.confirmRemoval != "" && len(held) == 0 && !a.resumes() && !slices.ContainsFunc(steps, Step.Changes)
	if len(held) == 0 && !removalOnly {
		return result
	}
	result.digest = a.digestOf(held)
	result.approved = slices.Contains(a.options.Approved, result.digest) || (a.record.Approval != nil && a.record.Approval.Digest == result.digest)
	command := a.releaseOf(held, result.digest)
	for _, s := range held {
		if result.approved {
			lift(s)
		} else {
			s.Hold.Release = command
		}
	}
	if removalOnly && !result.approved {
		result.hold = hold.New(hold.Approval, "%s", a.confirmRemoval).ReleasedBy("%s", command)
	}
	return result
}

// releaseOf tells a person how to approve the held steps.
func (a approver) releaseOf(held []*Step, digest string) string {
	switch {
	case slices.ContainsFunc(held, func(s *Step) bool { return s.Forecast != nil && s.Forecast.Untrusted }):
		return "run this with --trust, for the digest to approve" // a sync plans those steps in full, and so has another digest
	case a.options.Manual:
		return "--approve " + digest
	}
	return fmt.Sprintf("reconciler approve %s %s", a.name, digest)
}

// approvedEarlier reports whether a step was approved for an unfinished sync of the same render. Resuming needs no second approval.
func (a approver) approvedEarlier(s *Step) bool {
	op := a.record.Operation
	return op != nil && op.Digest == a.app.Digest && slices.Contains(op.Approved, s.approvalID())
}

// digestOf returns the digest that a person gives to approve the held steps.
// It includes each object's UID, so that the approval does not also cover a recreated object of the same name.
func (a approver) digestOf(held []*Step) string {
	lines := []string{fmt.Sprintln(a.index.owner(a.name), a.lifecycle)}
	objects := a.app.Objects.All()
	for _, s := range held {
		desired := s.Desired
		// A chart's random values, such as passwords, differ in each run until they are stored. Leave them out, or the digest would never match.
		i := slices.IndexFunc(objects, func(o object.Object) bool { return taint.IsReplayed(o.Unstructured) && o.Key() == s.Key })
		if i >= 0 {
			desired = taint.Steady(objects[i].Unstructured)
		}
		content, _ := json.Marshal(object.Mask(desired)) // the object was decoded from JSON
		if i >= 0 || object.HoldsSecrets(desired) {
			content = append(content, a.app.Digest...) // the render's digest changes with the secret values, without revealing them
		}
		lines = append(lines, fmt.Sprintln(s.Action, s.Key, s.approvalID(), string(content)))
	}
	slices.Sort(lines)
	return digest.Of(fmt.Sprint(lines)).Short(16)
}

// approvalID returns the ID that an approval of the step is tied to, usually the live object's UID.
// For a run-once object it is made from s.Run. For a SaaS object it is a hash of OpenTofu's plan and the state's version.
func (s Step) approvalID() types.UID {
	f := s.Forecast
	switch {
	case s.Run != nil:
		return types.UID(fmt.Sprint(*s.Run))
	case f == nil && s.Live == nil:
		return types.UID(s.Cluster + " " + s.String())
	case f == nil:
		return s.Live.GetUID()
	}
	return types.UID(digest.JSON([]any{s.Key, f.Version, f.Before, f.After}).Short(32)) // Before and After are masked
}

// covers reports whether this plan already has s, a step of a newer plan: a step with the same object and action.
// If s is held, this plan must also hold that step, or have an approval for it.
func (a *App) covers(s Step) bool {
	free := s.Hold == nil || (s.Hold.Is(hold.Approval) && slices.Contains(a.ApprovedUIDs, s.approvalID()))
	return slices.ContainsFunc(a.Steps, func(planned Step) bool {
		return planned.Key == s.Key && planned.Action == s.Action && (free || planned.Hold != nil)
	})
}
