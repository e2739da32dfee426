package faults

import (
	"flag"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/reconciler/reconciler/internal/sandbox"
)

var replicaHistories = flag.Int("replica-histories", 1, "how many to run with three replicas and a fleet")

const (
	fleetReplicas     = 3
	fleetClusters     = 8
	fleetApplications = 100
)

// TestReplicaHistories has replicas share a fleet, while they are killed, paused and replaced.
func TestReplicaHistories(t *testing.T) {
	runHistories(t, "replica-histories", fixedSeeds(*replicaHistories), newReplicaHistory)
}

// replicaMutations is like mutations, for the check that only these histories make.
func replicaMutations() map[string]edit {
	return map[string]edit{
		wentBack: {"internal/reconcile/stale.go", "	c := s.controller\n	latest := c.current()\n", "	if s != nil { return nil }\n	c := s.controller\n	latest := c.current()\n"},
	}
}

// replicaHistory moves no object between applications: its clusters are one API server, where a move would delete what it has just created.
type replicaHistory struct {
	*history
	relays []*apiRelay
}

func newReplicaHistory(t *testing.T, program string, box *sandbox.Sandbox, seed int) *replicaHistory {
	h := &replicaHistory{history: newHistory(t, program, box, seed)}
	h.service, h.judge.linear, h.relays = "", true, []*apiRelay{h.api}
	for range fleetReplicas - 1 {
		h.addReplica(box)
	}
	for i := range fleetClusters - 1 {
		h.relays = append(h.relays, h.addCluster(fmt.Sprint("cluster-", i)))
	}
	return h
}

func (h *replicaHistory) run() []string {
	h.begin(fleetApplications)
	for range stepsInAHistory {
		pick(h.history, h.steps())()
		time.Sleep(time.Duration(h.dice.IntN(2000)) * time.Millisecond)
		h.revive()
	}
	h.wakeAll()
	for _, relay := range h.relays {
		relay.arm("", 0, 0)
	}
	h.calm()
	h.settle()
	h.deliverLateWrites()
	h.checkSecrets()
	return h.judge.verdict()
}

func (h *replicaHistory) summary() string {
	return fmt.Sprintf("%s, pauses %d, late writes %d, replicas taken for dead %d",
		h.history.summary(), h.count(">>> pause "), h.count(">>> now it arrives"), h.count("was taken for dead"))
}

func (h *replicaHistory) steps() (steps []func()) {
	for _, change := range []func(*commit) string{
		h.changeAll, h.changeAll, h.changeObject, h.addApplication, h.removeApplication, h.removeObject, h.renameObject, h.changeHost,
	} {
		steps = append(steps, func() {
			c := h.tip().clone()
			h.push(change(&c), c)
		})
	}
	api := func(f fault, requests int) func() {
		return func() { pick(h.history, h.relays).arm(f, h.dice.IntN(4), 1+h.dice.IntN(requests)) }
	}
	pause := h.onReplica("pause", func(l *loop) { l.signal(syscall.SIGSTOP) })
	steps = append(steps, h.handSteps()[:2]...)
	return append(steps,
		pause, pause, h.wakeAll, h.onReplica("kill", (*loop).kill), h.onReplica("stop", (*loop).stop), h.loseLeases,
		api(serverError, 20), api(lostReply, 3), api(lateWrite, 5), api(lateWrite, 5), h.deliverLateWrites,
		func() { pick(h.history, h.relays).expireWatches() },
		func() { h.story.note("git: %s", h.git.set(pick(h.history, []gitState{gitUp, gitUp, gitDown}))) },
	)
}

func (h *replicaHistory) onReplica(what string, act func(*loop)) func() {
	return func() {
		i := h.dice.IntN(len(h.replicas))
		h.story.note("%s replica %d", what, i)
		act(h.replicas[i])
	}
}

func (h *replicaHistory) wakeAll() {
	h.story.note("wake the paused replicas")
	for _, replica := range h.replicas {
		replica.signal(syscall.SIGCONT)
	}
}

func (h *replicaHistory) deliverLateWrites() {
	for _, relay := range h.relays {
		relay.deliver()
	}
}

// changeAll is a commit to a base that the whole fleet shares.
func (h *replicaHistory) changeAll(c *commit) string {
	for _, name := range c.names() {
		o := c.objects[name]
		o.value = h.fresh("value")
		c.objects[name] = o
	}
	return "change every object"
}
