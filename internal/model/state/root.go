package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kballard/go-shellquote"
	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

// Root is the stored state of a root.
type Root struct {
	Identity string  `json:"identity"`
	Follows  Follows `json:"follows,omitzero"`
	// Commit, Fingerprint and Projects come from the controller's last refresh.
	Commit      object.Commit `json:"commit,omitzero"`
	Fingerprint string        `json:"fingerprint,omitempty"`
	Projects    []Project     `json:"projects,omitempty"`
	// Findings holds the errors of that refresh that belong to no application.
	Findings finding.List `json:"findings,omitempty"`
	// Recent lists the last commits that a controller has read, oldest first. Seen is when one last wrote this record.
	Recent []Reading `json:"recent,omitempty"`
	Seen   time.Time `json:"seen,omitzero"`
	// Error is set while the controller cannot load the root.
	Error string `json:"error,omitempty"`
	// Applies counts the manual applies and resumes. When it changes, the controller fetches from Git before it syncs again.
	// Otherwise the controller could revert a newer commit that someone has just applied by hand.
	Applies int `json:"applies,omitempty"`
	// Refreshes counts the changes to Commit and Fingerprint. When it grows, a replica knows that another may have loaded a newer commit.
	Refreshes int `json:"readings,omitempty"`
	// Runs lists the run-once objects that have been created. The list is kept in the root, and not in an application's record,
	// so that an object does not run again when it moves or its application is renamed.
	Runs []Run `json:"runs,omitempty"`
	// Suspension is set when the whole root is suspended. While it is active, each new application starts out suspended.
	Suspension *Suspension `json:"suspension,omitempty"`
	// Forgotten names the applications that have no record, but objects with their tracking annotation: left behind, or imported.
	// Without this list, such an object would look like a sign that the application's record was lost.
	Forgotten []string `json:"forgotten,omitempty"`
	// LostState says that an application's record was once found to be lost. From then on, any application without a record
	// may have lost it too, even if none of the objects that it declares exists.
	LostState bool `json:"lostState,omitempty"`
}

// Reading is a commit, and when a controller first read it.
type Reading struct {
	Commit object.Commit `json:"commit"`
	At     time.Time     `json:"at"`
	// Error says why the root could not be read at that commit. Removed counts the applications that it has taken out of Git.
	Error   string `json:"error,omitempty"`
	Removed int    `json:"removed,omitempty"`
	// PlannedBy has the --app globs of each controller that has put all of the commit's changes in the applications' records.
	// Until then, the records do not tell which applications the commit changes.
	PlannedBy []string `json:"plannedBy,omitempty"`
}

// IsPlannedBy reports whether a controller with these --app globs has recorded all of the commit's changes.
func (r Reading) IsPlannedBy(apps []string) bool {
	return slices.Contains(r.PlannedBy, selection(apps))
}

func selection(apps []string) string { return cmp.Or(strings.Join(apps, ","), "*") }

const maxRecent = 30

// NoteReading adds a commit to Recent. If it is the last there, it only updates the error.
func (r *Root) NoteReading(reading Reading) {
	n := len(r.Recent)
	r.Recent = slices.Clone(r.Recent)
	if n > 0 && r.Recent[n-1].Commit.ID == reading.Commit.ID {
		r.Recent[n-1].Error = reading.Error
	} else if reading.Commit.ID != "" {
		r.Recent = append(r.Recent[max(n+1-maxRecent, 0):], reading)
	}
}

// AwaitsPlan reports whether NotePlanned would change anything.
func (r *Root) AwaitsPlan(commit string, apps []string) bool {
	i := r.lastReading(commit)
	return i >= 0 && !r.Recent[i].IsPlannedBy(apps)
}

// NotePlanned notes that a controller with these --app globs has recorded all that a commit changes, and so all of the earlier ones.
func (r *Root) NotePlanned(commit string, apps []string) {
	r.Recent = slices.Clone(r.Recent)
	for i, reading := range r.Recent[:r.lastReading(commit)+1] {
		if !reading.IsPlannedBy(apps) {
			r.Recent[i].PlannedBy = append(slices.Clone(reading.PlannedBy), selection(apps))
		}
	}
}

// HasGoneBackFrom reports whether the controller has returned from this commit to one that it read earlier, as after a force-push.
func (r *Root) HasGoneBackFrom(commit string) bool {
	first := func(id string) int {
		return slices.IndexFunc(r.Recent, func(reading Reading) bool { return reading.Commit.ID == id })
	}
	current := first(r.Commit.ID)
	return current >= 0 && current < first(commit) && r.lastReading(commit) < r.lastReading(r.Commit.ID)
}

func (r *Root) lastReading(commit string) int {
	for i, reading := range slices.Backward(r.Recent) {
		if reading.Commit.ID == commit {
			return i
		}
	}
	return -1
}

// Followed reports whether a controller syncs this root, as opposed to only reconciler apply.
func (r *Root) Followed() bool { return r.Follows.Location != "" }

// Follows is the source that a controller syncs a root from.
type Follows struct {
	// Location is a repository's URL, or a folder that is read as it is on disk.
	Location string `json:"location"`
	Folder   bool   `json:"folder,omitempty"`
	Ref      string `json:"ref,omitempty"`
	Path     string `json:"path,omitempty"`
	// Values lists the values files of a root that is a chart, separated by commas.
	Values string `json:"values,omitempty"`
}

// ValuesFiles returns the files in Values.
func (f Follows) ValuesFiles() []string {
	return strings.FieldsFunc(f.Values, func(r rune) bool { return r == ',' })
}

// Same reports whether two sources are equal, ignoring how the URL is spelled.
func (f Follows) Same(o Follows) bool {
	f.Location, o.Location = giturl.Canonical(f.Location), giturl.Canonical(o.Location)
	f.Ref, o.Ref = cmp.Or(f.Ref, "HEAD"), cmp.Or(o.Ref, "HEAD")
	return f == o
}

// Arguments returns the SOURCE argument and the flags with which a command reads this source, quoted for a shell.
func (f Follows) Arguments() string {
	var args []string
	if f.Location != "." && f.Location != "" {
		args = append(args, f.Location)
	}
	for _, flag := range [][2]string{{"--ref", f.Ref}, {"--path", f.Path}, {"--values", f.Values}} {
		if flag[1] != "" && flag[1] != "." && flag[1] != "HEAD" {
			args = append(args, flag[:]...)
		}
	}
	return shellquote.Join(args...)
}

func (f Follows) String() string {
	text := cmp.Or(f.Ref, "HEAD") + " of " + f.Location
	if f.Folder {
		text = "the folder " + f.Location
	}
	if f.Values != "" {
		text += " with --values " + f.Values
	}
	return text
}

// Run records the creation of a run-once object.
type Run struct {
	object.Key
	// Digest identifies the object's content.
	Digest string `json:"digest"`
	// Unconfirmed is set if the object may or may not have been created, as after a crash during the request.
	Unconfirmed bool `json:"doubt,omitempty"`
}

// Run returns the record of a run-once object, if there is one.
func (r *Root) Run(key object.Key) (Run, bool) {
	if i := slices.IndexFunc(r.Runs, func(run Run) bool { return run.Key == key }); i >= 0 {
		return r.Runs[i], true
	}
	return Run{}, false
}

// Label is the label on every ConfigMap, Secret and Lease that stores state. Its value says what is stored, such as "application".
const Label = "reconciler.dev/state"

// RecordKind is the value of Label on an application's record.
const RecordKind = "application"

// IsStateObject reports whether an object stores state, for this or any other installation of the reconciler.
func IsStateObject(u *unstructured.Unstructured) bool { return object.Label(u, Label) != "" }
