package appset

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/isolate"
	"github.com/reconciler/reconciler/internal/model/object"
)

const (
	batchSize      = 500
	maxOutputBytes = 128 << 20
	// clockInterval is how often a template that reads the clock is evaluated again. It matches Argo CD's requeue interval.
	clockInterval = 3 * time.Minute
)

var readsClock = regexp.MustCompile(`\{\{[^}]*\b(now|ago)\b`)

// templateKey is the cache key of a TemplateRequest. time is empty unless the template reads the clock, as with now.
type templateKey struct {
	content digest.Sum
	time    string
}

type evaluation struct {
	filled []TemplateResult
	err    error
}

// fill evaluates templates: byRow[i][j] is values[j], filled in with the parameters of rows[i].
// It returns nil once the expansion has stopped.
func (x *expansion) fill(ctx context.Context, at object.Path, rows []parameters, values ...any) (byRow [][]TemplateResult) {
	for chunk := range slices.Chunk(rows, batchSize) {
		if x.stopped {
			return nil
		}
		request := TemplateRequest{GoTemplate: x.spec.GoTemplate, Options: x.spec.GoTemplateOptions, Values: values}
		for _, row := range chunk {
			request.Rows = append(request.Rows, forWorker(row).(parameters))
		}
		filled, err := x.evaluate(ctx, request)
		for _, f := range filled {
			x.outputBytes += len(f.JSON)
		}
		switch {
		case err != nil:
			x.stop(at, "%w", err)
		case x.outputBytes > maxOutputBytes:
			x.stop(at, "takes the set past the limit of %d MiB", maxOutputBytes>>20)
		}
		byRow = slices.AppendSeq(byRow, slices.Chunk(filled, len(values)))
	}
	if x.stopped {
		return nil
	}
	return byRow
}

func (x *expansion) evaluate(ctx context.Context, f TemplateRequest) ([]TemplateResult, error) {
	encoded, _ := json.Marshal(f) // cannot fail: the request holds only values decoded from JSON
	key := templateKey{content: digest.Of(encoded)}
	workers := x.expander.workers
	if f.GoTemplate && readsClock.Match(encoded) {
		key.time = period(ctx, x.env.Policy)
		x.env.Observe("clock", key.time, period)
	}
	result, err := x.expander.evaluations.Get(ctx, key, x.env.Policy, func(ctx context.Context) (e evaluation) {
		e.filled, e.err = isolate.Run(ctx, workers, isolate.WithoutRequests(Evaluate), f, nil)
		return e
	})
	if _, lasting := errors.AsType[isolate.LimitError](result.err); result.err != nil && !lasting {
		x.expander.evaluations.Forget(key)
		x.env.Observe("retry", "failed", func(context.Context, background.Policy) string { return "" })
	}
	return result.filled, errors.Join(err, result.err)
}

// fillOne evaluates one templated value for one row, and reports any error.
func (x *expansion) fillOne(ctx context.Context, at object.Path, row parameters, value any) (any, bool) {
	byRow := x.fill(ctx, at, []parameters{row}, value)
	if byRow == nil {
		return nil, false
	}
	return x.valueOf(at, byRow[0][0])
}

func (x *expansion) valueOf(at object.Path, f TemplateResult) (any, bool) {
	if f.Error != nil {
		x.fail(slices.Concat(at, f.Error.At), "%s", x.redact(f.Error.Message))
	}
	return f.value(), f.Error == nil
}

func (f TemplateResult) value() (value any) {
	_ = kjson.Unmarshal(f.JSON, &value) // Evaluate wrote valid JSON
	return value
}

// actionPosition matches the start of a template error, such as "at <.name>".
// That part quotes the template but no values, so it is safe to show.
var actionPosition = regexp.MustCompile(`^at <[^>]*>`)

// redact hides the cause of a template error if the set holds secrets, because the message may quote a secret in any encoding.
func (x *expansion) redact(message string) string {
	if !object.HoldsSecrets(x.set.Unstructured) {
		return message
	}
	place := object.Scrub(actionPosition.FindString(message), object.SecretValues(x.set.Unstructured))
	return strings.TrimSpace(place + " cannot be filled in; the cause is not shown, since the set has encrypted values")
}

// period names the current clockInterval.
func period(context.Context, background.Policy) string {
	return time.Now().Truncate(clockInterval).UTC().String()
}
