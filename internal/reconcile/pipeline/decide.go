package pipeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/release"
	"github.com/reconciler/reconciler/internal/model/state"
)

// failureGrace is how long a stage must fail before its release is stopped. Right after a sync, the health may still be that of the last release.
const failureGrace = 5 * time.Second

// mergeGrace is how long a Git provider may take, after it has pushed a merge, to call the pull request merged.
const mergeGrace = 30 * time.Second

// observation is how a stage is at one moment.
type observation struct {
	// isKnown is false while an application cannot be rendered. release is then incomplete.
	isKnown bool
	release release.Release
	// notReady says why the stage is not synced and healthy. failure is set too if the release may be to blame.
	notReady, failure string
	rolledBack        bool
}

// advance brings a record up to date with its stages and images, and works out what each stage gets next.
func advance(record *state.Pipeline, p *fleet.Pipeline, observed []observation, now time.Time) {
	stages := make([]state.Stage, len(p.Stages))
	for i, declared := range p.Stages {
		if known := record.Stage(declared.Name); known != nil {
			stages[i] = *known
		}
		observe(&stages[i], declared, observed[i], now)
	}
	record.Stages = stages
	for i := range stages {
		s := &stages[i]
		s.Offer, s.Waits, s.Promotable = nil, "", false
		switch {
		case !observed[i].isKnown:
		case i == 0:
			offerFromRegistries(s, p, record.Images)
		case observed[i-1].isKnown:
			offerFrom(&stages[i-1], observed[i-1], s, p, now)
		}
		if observed[i].isKnown && s.Request != nil && !slices.Equal(s.Request.Release, s.Offer) {
			s.Request = nil
		}
		if observed[i].isKnown && s.Offer == nil {
			s.Error = ""
		}
		isInformed := i > 0 && observed[i-1].isKnown || i == 0 && !slices.ContainsFunc(record.Images, func(w state.WatchedImage) bool { return w.Newest.Version() == "" })
		if s.Unsure {
			s.Doubted, s.Unsure = release.Of(append(s.Doubted, s.Offer...)...), !isInformed || !observed[i].isKnown
		}
		holdBack(s, observed[i])
	}
}

func observe(s *state.Stage, declared fleet.Stage, o observation, now time.Time) {
	s.Name, s.Mode, s.Applications, s.NotReady = declared.Name, declared.Mode, declared.Apps, o.notReady
	if o.isKnown && !slices.Equal(s.Release, o.release) {
		s.Latest = o.release.NewTo(s.Release)
		s.Release, s.HealthySince, s.FailingSince = o.release, time.Time{}, time.Time{}
		if slices.ContainsFunc(s.Suspects, func(item release.Item) bool { return !slices.Contains(s.Release, item) }) {
			s.Stopped, s.Suspects = "", nil
		}
		s.See(o.release.Where(func(item release.Item) bool { return len(o.release.Versions(item.Artifact)) == 1 }), now)
	}
	if a := s.Attempt; a != nil && o.isKnown && a.PullRequest == nil && a.Release.NewTo(s.Release) == nil {
		s.Last, s.Attempt = a, nil
	}
	s.HealthySince, s.FailingSince = since(o.notReady == "", s.HealthySince, now), since(o.failure != "", s.FailingSince, now)
	s.SoakEnds = time.Time{}
	if o.notReady == "" {
		s.SoakEnds = s.HealthySince.Add(declared.Soak)
	}
}

// since returns since when something has been true without a break, or the zero time if it is not.
func since(isTrue bool, known, now time.Time) time.Time {
	switch {
	case !isTrue:
		return time.Time{}
	case known.IsZero():
		return now
	}
	return known
}

// offerFromRegistries offers the first stage each image that is newer than it has. One that was reverted holds back no other.
func offerFromRegistries(s *state.Stage, p *fleet.Pipeline, images []state.WatchedImage) {
	var found []release.Item
	for _, image := range images {
		if image.Newest.Version() != "" && !isOlder(p, image.Newest, s.Release) {
			found = append(found, image.Newest)
		}
	}
	s.Offer = release.Of(found...).NewTo(s.Release)
	s.Promotable = s.Offer != nil
	if fresh := s.Offer.Where(func(item release.Item) bool { return s.SeenAt(item).IsZero() && !slices.Contains(s.Doubted, item) }); fresh != nil {
		s.Offer = fresh
	}
}

// offerFrom offers a stage the release of the one before it.
func offerFrom(from *state.Stage, o observation, s *state.Stage, p *fleet.Pipeline, now time.Time) {
	s.Offer = from.Release.NewTo(s.Release)
	if from.Suspects.NewTo(s.Release) == nil { // a person has let them through
		from.Stopped, from.Suspects = "", nil
	}
	if s.Offer == nil {
		return
	}
	if from.Stopped == "" && (o.rolledBack || (o.failure != "" && now.Sub(from.FailingSince) >= failureGrace)) {
		from.Stopped, from.Suspects = o.failure, s.Offer
		if latest := from.Latest.NewTo(s.Release); latest != nil {
			from.Suspects = latest
		}
	}
	unfit := s.Offer.Where(func(item release.Item) bool { return !p.PolicyOf(item.Artifact).Accepts(item.Tag) })
	older := s.Offer.Where(func(item release.Item) bool { return isOlder(p, item, s.Release) })
	s.Promotable = from.NotReady == "" && s.Offer.Ambiguous() == nil
	switch {
	case s.Offer.Ambiguous() != nil:
		s.Waits = fmt.Sprintf("%s has several versions: %s", from.Name, s.Offer.Ambiguous())
	case from.Stopped != "":
		s.Waits = fmt.Sprintf("it was stopped in %s: %s", from.Name, from.Stopped)
	case from.NotReady != "":
		s.Waits = fmt.Sprintf("%s is not ready: %s", from.Name, from.NotReady)
	case unfit != nil:
		s.Waits = fmt.Sprintf("%s does not fit the Pipeline's semver or tagPattern", unfit)
	case older != nil:
		s.Waits = fmt.Sprintf("%s is older than what this stage has", older)
	case now.Before(from.SoakEnds):
		s.Waits = fmt.Sprintf("it soaks in %s until %s", from.Name, from.SoakEnds.Format(time.RFC3339))
	}
}

func isOlder(p *fleet.Pipeline, item release.Item, than release.Release) bool {
	return slices.ContainsFunc(than.Versions(item.Artifact), func(other release.Item) bool { return p.PolicyOf(item.Artifact).IsOlder(item.Tag, other.Tag) })
}

// holdBack adds the reasons to wait that lie in the stage itself.
func holdBack(s *state.Stage, o observation) {
	had := s.Offer.Where(func(item release.Item) bool { return !s.SeenAt(item).IsZero() })
	// Any commit ends a rollback, and would bring back what was rolled back.
	suspects := s.Latest.Where(func(item release.Item) bool { return s.Offer.Versions(item.Artifact) == nil })
	switch {
	case s.Offer == nil, s.Offer.Ambiguous() != nil:
	case s.Proposed != nil && slices.Equal(s.Proposed.Release, s.Offer):
		s.Waits, s.Promotable, s.Request = "its pull request is open; to get a new one, close it and promote again", false, nil
	case had != nil:
		s.Waits = fmt.Sprintf("this stage has had %s before, or its pull request was closed; a person can promote it", had)
	case slices.ContainsFunc(s.Offer, func(item release.Item) bool { return slices.Contains(s.Doubted, item) }):
		s.Waits = "the state was lost, and it may have been reverted or stopped; a person must promote it"
	case s.Waits != "":
	case o.rolledBack && (suspects != nil || s.Latest == nil):
		s.Waits = "this stage is rolled back, and a commit would end that"
	case s.Mode == api.Manual:
		s.Waits = "a person must promote it"
	}
}

// isDue reports whether a stage's offer is to be written now.
func isDue(s *state.Stage) bool {
	return s.Offer != nil && (s.Waits == "" || (s.Request != nil && s.Promotable))
}

// mayBeMerging reports whether a stage has only just got the release of its open pull request.
func mayBeMerging(s *state.Stage, now time.Time) bool {
	proposed := s.Proposed.Release
	return proposed.NewTo(s.Release) == nil && slices.ContainsFunc(proposed, func(item release.Item) bool { return now.Sub(s.SeenAt(item)) < mergeGrace })
}

// isWithdrawn reports whether a stage's open pull request should no longer be merged. from is nil for the first stage.
func isWithdrawn(s, from *state.Stage, p *fleet.Pipeline) bool {
	proposed := s.Proposed.Release
	if proposed.NewTo(s.Release) == nil || slices.ContainsFunc(proposed, func(item release.Item) bool { return isOlder(p, item, s.Release) }) {
		return true
	} else if from == nil {
		return false
	}
	isStopped := from.Stopped != "" && s.Proposed.By == "" && proposed.NewTo(from.Release) == nil
	isReverted := slices.ContainsFunc(from.Release.NewTo(proposed), func(item release.Item) bool {
		return isOlder(p, item, proposed) || from.SeenAt(item).Before(from.SeenAt(proposed.Versions(item.Artifact)[0]))
	})
	return isStopped || isReverted
}
