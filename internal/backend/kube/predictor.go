package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// predictor computes the result of a write, with a local merge and, if needed, a server-side dry run.
type predictor struct {
	api     *apiClient
	reader  *reader
	mergers *mergerCache
}

func (pr *predictor) run(ctx context.Context, p target.Proposal) (target.Prediction, error) {
	prediction, err := pr.predict(ctx, p)
	if len(p.Leaving) > 0 && (err != nil || prediction.LocalReason != "") {
		prediction, err = pr.predictDisplacing(ctx, p, err, prediction)
	}
	if errors.Is(err, target.ErrUnknownKind) {
		return prediction, err
	}
	if prediction.LocalReason != "" { // the reason may quote Secret values, so mask them
		prediction.LocalReason = withoutSecrets(errors.New(prediction.LocalReason), p.Desired, p.Live).Error()
	}
	if err == nil && p.Live != nil && prediction.After != nil && !target.Same(p.Live, prediction.After) {
		prediction.Overwrites = overwrites(p.Live, prediction.After, p.Predecessors.Managers)
	}
	return prediction, withoutSecrets(err, p.Desired, p.Live)
}

func (pr *predictor) predict(ctx context.Context, p target.Proposal) (target.Prediction, error) {
	if p.Live == nil {
		return pr.predictCreation(ctx, p)
	}
	instead := withoutFilledPlaceholders(p.Live, p.Desired, p.Predecessors.Managers)
	p.Desired = cmp.Or(instead, p.Desired)
	prediction, err := pr.predictUpdate(ctx, p)
	prediction.Instead = instead
	return prediction, err
}

func (pr *predictor) predictCreation(ctx context.Context, p target.Proposal) (target.Prediction, error) {
	prediction := target.Prediction{After: p.Desired, LocalReason: p.NoDryRunReason}
	if p.NoDryRunReason != "" {
		return prediction, nil
	}
	if _, err := pr.api.discovery.find(ctx, p.Desired.GroupVersionKind()); err != nil || p.SkipCreateDryRun {
		return prediction, err
	}
	// Discard the dry run's result. It is full of the server's defaults, which would make the diff of a new object hard to read.
	_, err := pr.dryRunApply(ctx, p)
	prediction.LocalReason, err = classifyDryRunError(err)
	return prediction, err
}

func (pr *predictor) dryRunApply(ctx context.Context, p target.Proposal) (result *unstructured.Unstructured, err error) {
	err = applyLeniently(ctx, pr.mergers, p.Desired, true, func(try request) (err error) {
		result, err = pr.api.send(ctx, p.Desired, p.As, try)
		return err
	})
	return result, err
}

// dryRunUpdate dry-runs an update. After a conflict it retries with the new resourceVersion, since controllers often write an object's status.
func (pr *predictor) dryRunUpdate(ctx context.Context, p target.Proposal, trial *unstructured.Unstructured) (result *unstructured.Unstructured, err error) {
	stale := false
	err = retry.RetryOnConflict(conflictBackoff(), func() error {
		if stale { // read after the back-off, so that the object has less time to change again
			if now, _ := pr.reader.Fetch(ctx, object.RefOf(trial)); now != nil { // otherwise the conflict stands
				trial.SetResourceVersion(now.GetResourceVersion())
			}
		}
		result, err = pr.api.send(ctx, trial, p.As, updateRequest(trial, true))
		stale = true
		return err
	})
	return result, err
}

// rbacDenial matches the message of a 403 from RBAC. Only the text distinguishes it from a 403 from admission control.
var rbacDenial = regexp.MustCompile(`cannot \w+ resource`)

// classifyDryRunError returns a reason if the dry run was inconclusive, and an error if the object was rejected.
func classifyDryRunError(err error) (reason string, refusal error) {
	switch {
	case err == nil:
		return "", nil
	case apierrors.IsNotFound(err):
		return "its namespace does not exist yet", nil
	case apierrors.IsForbidden(err) && rbacDenial.MatchString(err.Error()):
		return "the dry run was not permitted", nil
	case apierrors.IsForbidden(err): // inconclusive: the same sync may raise the quota, or create the missing ServiceAccount
		return "the API server would refuse it as things stand: " + err.Error(), nil
	case apierrors.IsConflict(err):
		return "it changed during the dry run", nil
	case apierrors.IsInternalError(err) && strings.Contains(err.Error(), "webhook"): // only the message identifies a webhook failure
		return "an admission webhook did not answer", nil
	}
	return "", err
}

// localUpdate is the result of a local merge.
type localUpdate struct {
	// claimed is the live object after the ownership changes in claim. after is claimed with the desired object merged in.
	claimed, after *unstructured.Unstructured
	claim          target.Claim
	// err is set if the merge failed.
	err error
}

// mergeLocally merges an update, and decides which fields must change owner before it is applied.
func (pr *predictor) mergeLocally(ctx context.Context, m *merger, p target.Proposal) (u localUpdate, err error) {
	live := p.Live
	p.Live, u.claim.Versions = repairVersions(ctx, pr.api, live)
	p.Live, u.claim.Predecessors = m.inherit(p.Live, p.Predecessors)
	u.claim.Replicas, err = pr.losesReplicas(ctx, p)
	if u.claim.Replicas {
		p.Live = giveUpReplicas(p.Live)
	}
	u.claimed = p.Live
	u.after, u.err = m.apply(u.claimed, p.Desired)
	if err != nil || u.err != nil || (target.Same(u.after, live) && ourFields(u.after).Equals(ourFields(u.claimed))) {
		return u, err
	}
	if leftovers := m.leftovers(u.claimed, p.Desired); !leftovers.Empty() {
		claimed := takeOver(u.claimed, leftovers)
		if after, err := m.apply(claimed, p.Desired); err == nil && !target.Same(after, u.after) {
			u.claimed, u.after, u.claim.Leftovers = claimed, after, true
		}
	}
	if p.Replace && !target.Same(u.after, live) {
		others := m.othersFields(u.claimed, p.Desired)
		u.claimed, u.claim.Clashes = claim(u.claimed, others), fieldPaths(others)
		u.after, u.err = m.apply(u.claimed, p.Desired)
	}
	return u, nil
}

func (pr *predictor) predictUpdate(ctx context.Context, p target.Proposal) (target.Prediction, error) {
	m, err := pr.mergers.get(ctx, p.Desired.GroupVersionKind(), p.NoDryRunReason != "")
	if err != nil {
		return target.Prediction{}, err
	}
	declared := p
	u, err := pr.mergeLocally(ctx, m, p)
	var odd *irregular
	if u.err != nil {
		odd = m.asIrregular(p.Desired)
	}
	if odd != nil {
		p.Desired = odd.unique
		if u, err = pr.mergeLocally(ctx, m, p); err == nil && u.err == nil {
			u.after, u.err = odd.restore(u.after)
		}
	}
	if err != nil {
		return target.Prediction{}, err
	}
	// Do not trust the local merge of an irregular object: a newer server may know the fields that we dropped as unknown.
	exact := m.schemaKnown && odd == nil
	live := p.Live
	p.Live = u.claimed
	prediction := target.Prediction{LocalReason: p.NoDryRunReason, After: u.after, Claim: u.claim, Additions: m.additions(p.Live, p.Desired)}
	switch {
	case u.err == nil && stopsBeingHeadless(p.Live, p.Desired):
		prediction.Immutable = []string{"spec.clusterIP"}
		return prediction, pr.dryRunRecreate(ctx, p)
	case p.NoDryRunReason != "" || (u.err == nil && exact && target.Same(u.after, live)):
		return prediction, u.err
	case p.SkipDryRun && u.err == nil && odd == nil && u.claim.IsEmpty() && (p.Edited || len(overwrites(live, u.after, nil)) > 0):
		prediction.DryRunSkipped = true
		return prediction, nil
	}
	var confirmed *unstructured.Unstructured
	if !u.claim.IsEmpty() && u.err == nil { // the server does not have the new field owners yet, so dry-run an update instead of an apply
		confirmed, err = pr.api.send(ctx, p.Desired, p.As, updateRequest(u.after, true))
	} else {
		confirmed, err = pr.dryRunApply(ctx, declared)
	}
	if apierrors.IsInvalid(err) && u.err == nil {
		explained, err := pr.explainInvalid(ctx, m, p, u.after, err)
		u.claim.Clashes = append(explained.Claim.Clashes, u.claim.Clashes...)
		explained.Claim = u.claim
		return explained, err
	}
	if err == nil {
		prediction.After = withoutLaterWrites(confirmed, live)
	} else if u.err == nil {
		prediction.LocalReason, err = classifyDryRunError(err)
	}
	return prediction, err
}

// explainInvalid finds out why the server rejected an update: another manager's field
// conflicts with it, a field is immutable, or the desired object itself is invalid.
func (pr *predictor) explainInvalid(ctx context.Context, m *merger, p target.Proposal, local *unstructured.Unstructured, invalid error) (target.Prediction, error) {
	causes := causesOf(invalid)
	if resolved, err := pr.resolveConflict(ctx, m, p, causes); err != nil {
		return target.Prediction{}, err
	} else if resolved != nil {
		return *resolved, nil
	}
	if len(causes) == 0 || pr.dryRunRecreate(ctx, p) != nil {
		return target.Prediction{}, invalid
	}
	if slices.Equal(causes, []string{"spec"}) {
		causes = pr.immutableInSpec(ctx, p, local)
	}
	return target.Prediction{After: local, Immutable: causes}, nil
}

func causesOf(invalid error) []string {
	var fields []string
	if status, ok := errors.AsType[*apierrors.StatusError](invalid); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			fields = append(fields, cause.Field)
		}
	}
	slices.Sort(fields)
	// Drop causes without a field, such as an admission policy's denial. They would be taken for an immutable field, and force a replacement.
	return slices.DeleteFunc(slices.Compact(fields), func(field string) bool { return field == "" })
}

// immutableInSpec finds out which changed fields of spec are immutable, with one dry run for each field.
// It is for kinds such as StatefulSet, whose validation error names only "spec".
func (pr *predictor) immutableInSpec(ctx context.Context, p target.Proposal, local *unstructured.Unstructured) []string {
	before, _ := p.Live.Object["spec"].(map[string]any)
	after, _ := local.Object["spec"].(map[string]any)
	var fields []string
	for _, field := range slices.Sorted(maps.Keys(after)) {
		if before == nil || reflect.DeepEqual(before[field], after[field]) {
			continue
		}
		trial := p.Live.DeepCopy()
		trial.Object["spec"].(map[string]any)[field] = after[field]
		if _, err := pr.dryRunUpdate(ctx, p, trial); apierrors.IsInvalid(err) && slices.Contains(causesOf(err), "spec") {
			fields = append(fields, "spec."+field)
		}
	}
	if len(fields) == 0 {
		return []string{"spec"}
	}
	return fields
}

// fieldNames strips list indexes from a field path: "spec.ports[0].name" becomes "spec.ports.name.".
func fieldNames(path string) string {
	var names strings.Builder
	for _, segment := range object.ParsePath(path) {
		if !segment.IsItem {
			names.WriteString(segment.Field + ".")
		}
	}
	return names.String()
}
