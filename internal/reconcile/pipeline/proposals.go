package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/fleet/promote"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/reconcile/preview"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/internal/source/credentials"
	"github.com/reconciler/reconciler/internal/source/scm"
)

// providerTimeout limits the requests about one pull request.
const providerTimeout = 3 * time.Minute

// propose opens a pull request. Its branch is named after the offer, so a second try finds what the first has done.
func (w *writer) propose(ctx context.Context, j job, result *promote.Result, writer credentials.Writer, commit *source.Commit, promotion *state.Promotion) error {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	proposals, err := scm.ProposalsOf(writer, &w.limits)
	if err != nil {
		return err
	}
	compared, err := Preview(ctx, result, w.now())
	if err != nil {
		return err
	}
	s, base := j.stage(), result.Edit.Base
	sum := digest.Of(fmt.Sprint(j.record.Root, s.Proposals, digest.JSON(s.Offer)))
	pull := &state.PullRequest{Repository: giturl.Redact(base.URL()), Base: base.Branch(), Branch: fmt.Sprintf("promote-%s-%s-%s", j.pipeline.Name, s.Name, sum.Short(8))}
	promotion.PullRequest, promotion.Commit = pull, ""
	if err := w.intend(ctx, j, promotion); err != nil {
		return err
	}
	found, err := proposals.Find(ctx, pull.Branch, pull.Base)
	if err == nil && found.Number == 0 {
		if err = commit.Push(ctx, pull.Branch); err == nil || errors.Is(err, source.ErrBranchMoved) {
			found, err = proposals.Create(ctx, pull.Branch, pull.Base, j.title(), j.body(result.Moves)+"\n"+w.Describe(compared))
		}
	}
	if err != nil {
		return err
	}
	pull.URL = found.URL
	w.log.Info("opened a pull request", "pipeline", j.pipeline.Name, "stage", s.Name, "release", s.Offer.String(), "url", found.URL)
	return w.change(ctx, j, func(s *state.Stage) {
		s.Proposed, s.Attempt, s.Request, s.Proposals = promotion, nil, nil, j.stage().Proposals+1
	})
}

// follow finds out what has become of a stage's pull request. It closes one that is withdrawn, or that a newer release replaces.
func (w *writer) follow(ctx context.Context, j job) error {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	proposed := *j.stage().Proposed
	writer, err := w.credentials(ctx, j, proposed.PullRequest.Repository)
	if err != nil {
		return err
	}
	proposals, err := scm.ProposalsOf(writer, &w.limits)
	if err != nil {
		return err
	}
	found, err := proposals.Find(ctx, proposed.PullRequest.Branch, proposed.PullRequest.Base)
	switch {
	case err != nil:
		return err
	case found.Merged:
		proposed.At = w.now()
		err = w.landed(ctx, j, &proposed)
		_, _ = w.controller.Refresh(ctx) // the controller reports its own failure
		return err
	case !found.Open:
		return w.change(ctx, j, func(s *state.Stage) {
			s.See(proposed.Release, w.now())
			s.Proposed = nil
		})
	case mayBeMerging(j.stage(), w.now()), !isDue(j.stage()) && !j.isWithdrawn():
		return nil
	}
	if err := proposals.Close(ctx, found.Number); err != nil {
		return err
	}
	w.log.Info("closed a pull request that is out of date", "pipeline", j.pipeline.Name, "stage", j.stage().Name, "url", found.URL)
	return w.change(ctx, j, func(s *state.Stage) { s.Proposed = nil })
}

// Preview compares the fleet before and after a promotion.
func Preview(ctx context.Context, result *promote.Result, now time.Time) (*preview.Result, error) {
	return preview.Compare(ctx, result.Before, result.After, preview.Options{Selected: func(string) bool { return true }, Now: now})
}
