package health

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
	"github.com/reconciler/reconciler/internal/policy/lua"
)

const widget = "apiVersion: shop.example/v1\nkind: Widget\nmetadata: {name: w, generation: 2}\n"

func TestKindsWithoutAScript(t *testing.T) {
	for status, want := range map[string]target.HealthStatus{
		`{}`:                                     target.Healthy,
		`{phase: Running}`:                       target.Healthy,
		`{phase: Failed}`:                        target.Degraded,
		`{state: CREATE_FAILED}`:                 target.Degraded,
		`{phase: Provisioning}`:                  target.Progressing,
		`{ready: false}`:                         target.Progressing,
		`{ready: true}`:                          target.Healthy,
		`{observedGeneration: 1, phase: Failed}`: target.Progressing,
		`{observedGeneration: 5d41402a}`:         target.Healthy,
		`{conditions: [{type: Available, status: "False"}]}`:                               target.Progressing,
		`{conditions: [{type: Ready, status: Unknown}]}`:                                   target.Progressing,
		`{conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`:             target.Progressing,
		`{conditions: [{type: Ready, status: "False"}, {type: Ready, status: "True"}]}`:    target.Healthy,
		`{conditions: [{type: Ready, status: "True"}, {type: Degraded, status: "True"}]}`:  target.Degraded,
		`{conditions: [{type: Ready, status: "True"}, {type: Degraded, status: "False"}]}`: target.Healthy,
		`{conditions: [{type: Stalled, status: "True"}]}`:                                  target.Degraded,
		`{conditions: [{type: Reconciling, status: "True"}]}`:                              target.Progressing,
		`{conditions: fine}`: target.Healthy,
	} {
		live := parse(t, []byte(widget+"status: "+status), nil)
		if got := NewChecker(nil).Health(object.KeyOf(live), live); got.Status != want {
			t.Errorf("%s: got %s, want %s", status, got.Status, want)
		}
	}
}

func TestANewObjectGetsTimeToReport(t *testing.T) {
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	live := parse(t, []byte(widget), nil)
	live.SetCreationTimestamp(metav1.NewTime(created))
	if got := custom(live, created.Add(time.Second)); got.Ready() || !got.Until.Equal(created.Add(firstStatusGrace)) {
		t.Errorf("at first: %+v", got)
	}
	if got := custom(live, created.Add(firstStatusGrace)); !got.Ready() {
		t.Errorf("afterwards: %+v", got)
	}
}

func TestANewCRDIsNotDegradedWhileItIsInstalled(t *testing.T) {
	live := parse(t, []byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, status: {conditions: [
  {type: NamesAccepted, status: "True", reason: NoConflicts}, {type: Established, status: "False", reason: Installing}]}}`), nil)
	if got := NewChecker(nil).Health(object.KeyOf(live), live); got.Status != target.Progressing {
		t.Errorf("got %v", got)
	}
}

func TestWhatReleasesTheNextWave(t *testing.T) {
	const rollout = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: r, generation: 1}\n"
	for text, want := range map[string]bool{
		rollout + `spec: {}` + "\nstatus: {observedGeneration: '1', phase: Healthy}":                    true,
		rollout + `spec: {}` + "\nstatus: {observedGeneration: '1', phase: Degraded}":                   false,
		rollout + `spec: {}` + "\nstatus: {observedGeneration: '1', phase: Paused}":                     false,
		`{apiVersion: apps/v1, kind: Deployment, spec: {paused: true}}`:                                 true,
		`{apiVersion: batch/v1, kind: CronJob, spec: {suspend: true}}`:                                  true,
		`{apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Suspended, status: "False"}]}}`: false,
	} {
		live := parse(t, []byte(text), nil)
		if got := NewChecker(nil).Health(object.KeyOf(live), live); got.Ready() != want {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestAUsersScriptWins(t *testing.T) {
	script, err := lua.Compile(`return {status = "Healthy"}`, lua.Basic)
	if err != nil {
		t.Fatal(err)
	}
	check, err := NewCheck("argoproj.io/*", script)
	live := parse(t, []byte(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, spec: {}, status: {phase: Degraded}}`), err)
	if got := NewChecker([]Check{check}).Health(object.KeyOf(live), live); got.Status != target.Healthy {
		t.Errorf("got %+v", got)
	}
}
