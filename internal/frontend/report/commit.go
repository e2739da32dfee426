package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/reconcile"
)

// Rollout answers "is my change out yet?" for one commit.
type Rollout struct {
	Commit object.Commit `json:"commit"`
	// Includes is the commit that was asked about, if the controller has read that only as a part of this later one.
	Includes string `json:"includes,omitempty"`
	// State is live, held, syncing, unread, superseded or failed: the worst of its applications'.
	State reconcile.Progress `json:"state"`
	// Reason explains a state that comes from no application.
	Reason       string       `json:"reason,omitempty"`
	Findings     finding.List `json:"findings,omitempty"`
	Applications []AppRollout `json:"applications"`
	Changes      []*DiffGroup `json:"changes"`
	// Removed counts the further applications that it has removed. Nothing more is known of them.
	Removed int `json:"removed,omitempty"`
	// NotCompared counts the applications that Changes leaves out, since their renders are not stored, or they are too many.
	NotCompared int `json:"notCompared,omitempty"`
	// RenderError says why status could not render what has not been synced. The API never sets it.
	RenderError string `json:"renderError,omitempty"`
}

// AppRollout is one application that a commit changes.
type AppRollout struct {
	Name    string             `json:"name"`
	Cluster string             `json:"cluster"`
	State   reconcile.Progress `json:"state"`
	Reason  string             `json:"reason,omitempty"`
	Release string             `json:"release,omitempty"`
}

// NewRollout returns the report for a commit, without its changes.
func NewRollout(r reconcile.Rollout) *Rollout {
	out := &Rollout{Commit: r.Commit, State: reconcile.Live, Applications: []AppRollout{}, Changes: []*DiffGroup{}}
	stale := r.Root != nil && len(r.Root.Running) == 0 && !r.Root.Unknown
	out.Removed = r.Reading.Removed
	for _, a := range r.Apps {
		if a.Removes() {
			out.Removed = max(out.Removed-1, 0)
		}
		app := AppRollout{Name: a.Record.Name, Cluster: a.Record.Application.Spec.Destination.Cluster(), State: a.Progress, Reason: a.Why}
		if a.Progress == reconcile.Held {
			app.Release = a.Release
		}
		out.Applications, out.State, stale = append(out.Applications, app), out.State.Worse(a.Progress), stale || a.Stale
	}
	slices.SortStableFunc(out.Applications, func(a, b AppRollout) int { return cmp.Compare(a.Cluster, b.Cluster) })
	switch {
	case r.Root == nil && len(r.Apps) == 0:
		out.State, out.Reason = reconcile.Unread, "no controller is known to have read it; check that it is pushed. If it came together with a later commit, reconciler status --commit finds that"
	case r.Reading.Error != "":
		out.State, out.Reason = reconcile.Failed, r.Reading.Error
	case r.Root != nil && r.Root.Commit.ID == r.Commit.ID && r.Root.Findings.Failed():
		out.State, out.Findings = reconcile.Failed, r.Root.Findings
	case r.Root != nil && r.Root.HasGoneBackFrom(r.Commit.ID) && out.State == reconcile.Live:
		out.State, out.Reason = reconcile.Superseded, "the controller has gone back to the earlier commit "+r.Root.Commit.Short()
	case !r.Planned && out.State != reconcile.Failed:
		out.State, out.Reason = out.State.Worse(reconcile.Syncing), "the controller is still working out what it changes"
		if stale {
			out.Reason = "no controller is running, and what it changes is not known yet"
		}
	case stale && out.State != reconcile.Live:
		out.Reason = "no controller is running"
	}
	return out
}

func (r *Rollout) write(w *textWriter) {
	if len(r.Changes) > 0 {
		w.paragraph(faint, "What the commit changes in Git. reconciler history shows what was written.")
	}
	for _, group := range r.Changes {
		group.write(w)
	}
	if r.RenderError != "" {
		w.paragraph(faint, "The changes to %s are not shown, since the source cannot be read here: %s", plural(r.NotCompared, "application"), r.RenderError)
	} else if r.NotCompared > 0 {
		w.paragraph(faint, "The changes to %s are not shown. That needs the renders before and after it, and only synced ones are stored. At most 200 applications are compared.", plural(r.NotCompared, "application"))
	}
	if len(r.Applications) > 0 {
		rows := [][]string{{"CLUSTER", "APPLICATION", "STATE", "NOTE"}}
		for _, a := range r.Applications {
			rows = append(rows, []string{a.Cluster, a.Name, string(a.State), a.Reason})
		}
		w.table(rows)
	}
	if len(r.Findings) > 0 {
		w.block("root", findingLines(r.Findings, 1))
	}
	subject := oneLine(r.Commit.Short() + " " + r.Commit.Subject)
	if r.Includes != "" {
		w.paragraph(plain, "The controller read %.7s together with a later commit, %s. This report covers all that it read then.", r.Includes, subject)
		subject = fmt.Sprintf("%.7s", r.Includes)
	}
	summary := fmt.Sprintf("it changes %s", plural(len(r.Applications), "application"))
	if r.Removed > 0 {
		summary += ", and has removed " + plural(r.Removed, "other")
	}
	w.paragraph(bold, "Commit %s: %s; %s.", subject, r.State, cmp.Or(r.Reason, summary))
}

// Commits lists the commits that a controller has read lately, newest first.
type Commits struct {
	Commits []ReadCommit `json:"commits"`
}

// ReadCommit is one commit, and how many of its applications are in each state.
type ReadCommit struct {
	Commit object.Commit `json:"commit"`
	// At is when it was read. It is absent for a commit of a repository other than the root's.
	At     time.Time                  `json:"at,omitzero"`
	State  reconcile.Progress         `json:"state"`
	Counts map[reconcile.Progress]int `json:"counts"`
}

// NewCommits lists the recent commits of the roots, and then those of other repositories that are the last to have changed an application.
func NewCommits(roots []reconcile.RootStatus, apps []reconcile.Status) Commits {
	const maxOthers = 30
	var readings []state.Reading
	for _, root := range roots {
		readings = append(readings, root.Recent...)
	}
	slices.Reverse(readings)
	changed, others := map[string][]reconcile.Status{}, map[string]object.Commit{}
	for _, s := range apps {
		commits := slices.Compact(s.Record.Commits())
		for _, c := range commits {
			changed[c.ID] = append(changed[c.ID], s)
		}
		if n := len(commits); n > 0 && commits[n-1].ID != "" {
			others[commits[n-1].ID] = commits[n-1]
		}
	}
	for _, read := range readings {
		delete(others, read.Commit.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(others))[:min(len(others), maxOthers)] {
		readings = append(readings, state.Reading{Commit: others[id]})
	}
	all := Commits{Commits: []ReadCommit{}}
	for _, read := range readings {
		rollout := NewRollout(reconcile.NewRollout(roots, changed[read.Commit.ID], read.Commit.ID))
		counts := map[reconcile.Progress]int{}
		for _, a := range rollout.Applications {
			counts[a.State]++
		}
		all.Commits = append(all.Commits, ReadCommit{read.Commit, read.At, rollout.State, counts})
	}
	return all
}
