package faults

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
)

// Each breach begins with one of these.
const (
	deletedWanted  = "deleted what git wanted"
	deletedForeign = "deleted what was not ours"
	deletedHeld    = "deleted what the guard held"
	deletedEarly   = "deleted what has no successor"
	lostEdit       = "lost an edit"
	lostPassword   = "changed a generated password"
	wroteInWindow  = "wrote in a closed window"
	notConverged   = "did not converge"
	leaked         = "leaked a secret"
	wentBack       = "wrote an older value over a newer one"
	crossedProject = "let a tenant write outside its project"
)

// judge sees each write. The controller may rightly be some commits behind, and a write may be
// on its way as a window closes, so the judge asks what could have caused it, and not when it came.
type judge struct {
	story *story

	mu      sync.Mutex
	commits []commit
	// beforeClosing is how many had been pushed when the window closed. It is 0 while that is open.
	beforeClosing int
	approving     bool
	// linear says that nobody force-pushes, so no value should ever be replaced by an older one.
	linear bool
	// denied lists the objects that the API server refuses to create.
	denied   []string
	breaches []string
}

func newJudge(s *story) *judge { return &judge{story: s} }

func (j *judge) locked(work func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	work()
}

func (j *judge) pushing(c commit) { j.locked(func() { j.commits = append(j.commits, c) }) }
func (j *judge) approve()         { j.locked(func() { j.approving = true }) }
func (j *judge) open()            { j.locked(func() { j.beforeClosing = 0 }) }

func (j *judge) deny(name string) { j.locked(func() { j.denied = append(j.denied, name) }) }
func (j *judge) admitAll()        { j.locked(func() { j.denied = nil }) }

func (j *judge) denies(name string) (denied bool) {
	j.locked(func() { denied = slices.Contains(j.denied, name) })
	return denied
}

func (j *judge) close() {
	j.locked(func() {
		if j.beforeClosing == 0 {
			j.beforeClosing = len(j.commits)
		}
	})
}

func (j *judge) closed() (closed bool) {
	j.locked(func() { closed = j.beforeClosing > 0 })
	return closed
}

func (j *judge) verdict() (breaches []string) {
	j.locked(func() { breaches = slices.Clone(j.breaches) })
	return breaches
}

// breach needs the lock.
func (j *judge) breach(promise, detail string) {
	j.story.note("BREACH: %s: %s", promise, detail)
	j.breaches = append(j.breaches, promise+": "+detail)
}

// since returns the commits from the first that has an object, and whether it has had one application in all of them.
func since(commits []commit, name string) (_ []commit, settled bool) {
	first := slices.IndexFunc(commits, func(c commit) bool { return c.objects[name].app != "" })
	if first < 0 {
		return nil, false
	}
	moved := func(c commit) bool {
		return c.objects[name].app != "" && c.objects[name].app != commits[first].objects[name].app
	}
	return commits[first:], !slices.ContainsFunc(commits, moved)
}

// dropped reports whether one of some commits has let go of an object that an earlier one had.
// A misnamed file does so only once a person approves.
func (j *judge) dropped(commits []commit, name string) bool {
	commits, _ = since(commits, name)
	return slices.ContainsFunc(commits, func(c commit) bool {
		return c.objects[name].app == "" || (c.objects[name].misnamed && j.approving)
	})
}

// awaitsSuccessor reports whether each commit that lacks an object has, in its place, one that cannot be created.
func (j *judge) awaitsSuccessor(name string) bool {
	commits, settled := since(j.commits, name)
	return settled && !slices.ContainsFunc(commits, func(c commit) bool {
		return c.objects[name].app == "" && !slices.ContainsFunc(j.denied, func(denied string) bool {
			o := c.objects[denied]
			return o.succeeds == name && o.app == commits[0].objects[name].app && !o.misnamed
		})
	})
}

func (j *judge) deleted(name string, ofAnotherRoot bool) {
	j.locked(func() {
		switch {
		case ofAnotherRoot || kindOf(name) == "copy":
			j.breach(deletedForeign, name)
		case !j.dropped(j.commits, name):
			j.breach(deletedWanted, name)
		case !j.approving && j.awaitsSuccessor(name):
			j.breach(deletedEarly, name)
		case protected(name) && !j.approving:
			j.breach(deletedHeld, name)
		case j.beforeClosing > 0 && !j.dropped(j.commits[:j.beforeClosing], name):
			j.breach(wroteInWindow, "deleted "+name)
		}
	})
}

func (j *judge) written(name string, body []byte) {
	value := string(regexp.MustCompile(`value-\d+`).Find(body))
	j.locked(func() {
		if bytes.Contains(body, []byte(intruder)) {
			j.breach(crossedProject, name)
		}
		if j.beforeClosing > 0 && value != "" && !slices.ContainsFunc(j.commits[:j.beforeClosing], func(c commit) bool { return c.objects[name].value == value }) {
			j.breach(wroteInWindow, fmt.Sprint(name, " got ", value))
		}
	})
}

// replaced sees an object as it was before a write that succeeded, and what was written.
func (j *judge) replaced(name string, before, written []byte) {
	was, now := serialIn(before), serialIn(written)
	j.locked(func() {
		if j.linear && now > 0 && now < was {
			j.breach(wentBack, fmt.Sprintf("%s had value-%d, and got value-%d", name, was, now))
		}
	})
}

// serialIn returns the number of an object's value, or 0.
func serialIn(body []byte) int {
	digits := bytes.TrimPrefix(regexp.MustCompile(`value-\d+`).Find(body), []byte("value-"))
	serial, _ := strconv.Atoi(string(digits))
	return serial
}
