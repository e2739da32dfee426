package appset

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source/credentials"
	"github.com/reconciler/reconciler/internal/source/scm"
)

const defaultRequeueSeconds = 30 * 60

// remoteRequest is a prepared request for a generator's rows, and the credentials that it uses.
type remoteRequest struct {
	access credentials.Access
	send   func(context.Context, *scm.Responses) ([]parameters, error)
}

// listing holds the rows that a server returned. outdated says that some come from old responses, so new rows may be missing.
type listing struct {
	rows     []parameters
	outdated bool
	digest   digest.Sum
}

// remoteGenerators prepares the requests of the pullRequest, scmProvider and plugin generators.
type remoteGenerators struct {
	env     *Environment
	limits  *scm.Limits
	setName string
}

// remote runs a generator that queries a server. The response is cached for requeueAfterSeconds.
func (x *expansion) remote(ctx context.Context, kind string, settings map[string]any, at object.Path) []parameters {
	if gitLab, is := settings["gitlab"].(map[string]any); is && kind == "pullRequest" && gitLab["pullRequestState"] == nil {
		x.warn(at.Field("gitlab"), "lists only open merge requests, where Argo CD lists closed and merged ones too", "set pullRequestState to opened or all")
	}
	if x.env.Offline {
		x.notEvaluated(at, "it asks a server")
		return nil
	}
	g := remoteGenerators{&x.env, &x.expander.limits, x.set.GetName()}
	prepare := map[string]func(map[string]any) (remoteRequest, error){"pullRequest": g.pullRequests, "scmProvider": g.repositories, "plugin": g.plugin}[kind]
	if prepare == nil {
		x.fail(at, "is not supported")
		return nil
	}
	var listed listing
	l, err := prepare(settings)
	if err == nil {
		payload, _ := json.Marshal(settings) // cannot fail: the settings were decoded from JSON
		seconds := *cmp.Or(decode[*int32](settings["requeueAfterSeconds"]), new(int32(defaultRequeueSeconds)))
		key := fmt.Sprint(x.set.Key(), kind, string(payload), l.access.URL, l.access.ID())
		listed, err = x.query(ctx, key, time.Duration(seconds)*time.Second, l)
	}
	if err != nil {
		x.fail(at, "%w", err)
		return nil
	}
	if listed.outdated {
		x.result.Outdated = true
		x.warn(at, "took so long to list that no application is removed for now", "give it a token with a higher rate limit, or narrower filters")
	}
	return listed.rows
}

// query returns a server's cached response, and has it observed.
func (x *expansion) query(ctx context.Context, key string, lifetime time.Duration, request remoteRequest) (listing, error) {
	expander := x.expander
	get := func(ctx context.Context, policy background.Policy) (listing, error) {
		ctx, cancel := policy.Bound(ctx)
		defer cancel()
		progress := expander.progress.Get(key, func() *scm.Responses { return &scm.Responses{} })
		return expander.responses.Get(ctx, key, lifetime, func(ctx context.Context) (listing, error) {
			rows, err := request.send(ctx, progress)
			return listing{rows, progress.Finish(err), digest.JSON(rows)}, err
		})
	}
	identify := func(listed listing, err error) string { return fmt.Sprint(listed.digest, listed.outdated, err) }
	listed, err := get(ctx, x.env.Policy)
	x.env.Observe(key, identify(listed, err), func(ctx context.Context, policy background.Policy) string { return identify(get(ctx, policy)) })
	return listed, err
}
