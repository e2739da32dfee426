package router

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/backend/clusters"
	"github.com/reconciler/reconciler/internal/backend/saas"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
	"github.com/reconciler/reconciler/internal/model/target"
)

// HealthChecker assesses the health of a Kubernetes object. live is nil if the object does not exist.
type HealthChecker interface {
	Health(key object.Key, live *unstructured.Unstructured) target.Health
}

// kubernetes is the backend for objects in clusters.
type kubernetes struct {
	*clusters.Targets
	HealthChecker
}

func (k kubernetes) Plan(ctx context.Context, batch target.Batch) []target.Result {
	results := make([]target.Result, len(batch.Proposals))
	for i, p := range batch.Proposals {
		results[i].Prediction, results[i].Err = k.Predict(ctx, p)
	}
	return results
}

func (k kubernetes) Apply(ctx context.Context, work target.Work) (err error) {
	for _, change := range work.Changes {
		if change.Write != nil {
			err = k.Targets.Apply(ctx, *change.Write)
		} else {
			err = k.Delete(ctx, *change.Deletion)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openTofu is the backend for SaaS objects.
type openTofu struct{ *saas.Session }

func (o openTofu) Get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	return o.Session.Get(ctx, ref.Key)
}

func (o openTofu) Changed(ctx context.Context, ref object.Ref) <-chan struct{} {
	return o.Session.Changed(ctx, ref.Key)
}

func (o openTofu) Plan(ctx context.Context, batch target.Batch) (results []target.Result) {
	request := saasapi.Batch{App: batch.App, Project: batch.Project, Secrets: batch.Secrets, Refresh: batch.Refresh, TrustedOnly: batch.TrustedOnly}
	for _, p := range batch.Proposals {
		request.Items = append(request.Items, saasapi.Item{Ref: p.Ref(), Desired: p.Desired})
	}
	forecasts := o.Session.Plan(ctx, request)
	for _, item := range request.Items {
		results = append(results, target.Result{Forecast: forecasts[item.Ref.Key]})
	}
	return results
}

func (o openTofu) Apply(ctx context.Context, work target.Work) error {
	request := saasapi.Work{Check: work.Check, Confirm: work.Confirm, Done: work.Done}
	for _, change := range work.Changes {
		job := saasapi.Job{Item: saasapi.Item{Ref: change.Ref}, Forecast: change.Forecast, StateOnly: change.StateOnly}
		if change.Write != nil {
			job.Desired, request.As = change.Write.Desired, change.Write.As
		} else {
			job.Live, request.As = change.Deletion.Live, change.Deletion.As
		}
		request.Jobs = append(request.Jobs, job)
	}
	return o.Session.Apply(ctx, request)
}
