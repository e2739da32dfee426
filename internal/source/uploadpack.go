package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	gitdaemon "github.com/go-git/go-git/v5/plumbing/transport/git"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/reconciler/reconciler/internal/source/gitpack"
)

func init() {
	// Azure DevOps requires Git's multi_ack capability, and small fetches need thin-pack.
	// go-git disables both by default, and only this global can enable them. go-git's own Fetch cannot take a thin pack.
	transport.UnsupportedCapabilities = nil
}

const maxFetchSize = 4 << 30

// uploadPack is a git-upload-pack session with a server. go-git's Remote is unsuitable: it shares one HTTP
// client across the process, and presents a client certificate to any redirect target.
type uploadPack struct {
	transport.UploadPackSession
	advertised *packp.AdvRefs
}

// connect returns once the server has listed its refs.
func (r *remote) connect(ctx context.Context) (*uploadPack, error) {
	// go-git's SSH handshake ignores its context, so run it in a goroutine that can be abandoned.
	pending := startFuture(func() (*uploadPack, error) {
		opened, err := r.dial()
		if err != nil {
			return nil, err
		}
		advertised, err := opened.AdvertisedReferencesContext(ctx)
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			_ = opened.Close() // err is the more useful error
			return nil, err
		}
		return &uploadPack{opened, advertised}, nil
	})
	return pending.await(ctx)
}

func (r *remote) dial() (transport.UploadPackSession, error) {
	endpoint := *r.endpoint // a copy, since go-git modifies the endpoint on a redirect
	switch endpoint.Protocol {
	case "http", "https":
		return githttp.NewClient(r.client).NewUploadPackSession(&endpoint, nil)
	case "ssh":
		return r.dialSSH(&endpoint)
	case "git":
		return gitdaemon.DefaultClient.NewUploadPackSession(&endpoint, nil)
	}
	return nil, fmt.Errorf("git has no protocol %q; use https or ssh", endpoint.Protocol)
}

func (s *uploadPack) refs() (refs, error) {
	all, err := s.advertised.AllReferences()
	if err != nil {
		return nil, err
	}
	known := refs(all)
	for tag, commit := range s.advertised.Peeled {
		name := plumbing.ReferenceName(tag + "^{}")
		known[name] = plumbing.NewHashReference(name, commit)
	}
	return known, nil
}

func (s *uploadPack) supports(c capability.Capability) bool {
	return s.advertised.Capabilities.Supports(c)
}

// negotiation is what a fetch tells the server.
type negotiation struct {
	// haves are commits that the server can leave out. With a depth, they are declared shallow. Without, they stand for their history too.
	wants, haves []plumbing.Hash
	depth        depth
	// needsCommon gives up if the server knows none of the haves, since it would then send the whole history.
	needsCommon bool
}

// fetch downloads one pack into a store.
func (s *uploadPack) fetch(ctx context.Context, n negotiation, into *gitpack.Store, rules gitpack.Rules) error {
	request := packp.NewUploadPackRequestFromCapabilities(s.advertised.Capabilities)
	request.Wants = n.wants
	request.Haves = n.haves
	if n.depth != wholeHistory {
		request.Depth = packp.DepthCommits(n.depth)
		request.Shallows = n.haves
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return err
		}
	}
	response, err := s.UploadPack(ctx, request)
	if err != nil {
		return err
	}
	defer response.Close()
	if n.needsCommon && len(response.ACKs) == 0 {
		return errors.New("the server knows none of the cached commits")
	}
	var pack io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) || request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response) // also reads plain Sideband, which only has smaller packets
	}
	return storePack(into, pack, rules, maxFetchSize)
}

// storePack writes a pack to a store, and discards the pack if it is larger than the limit.
func storePack(into *gitpack.Store, pack io.Reader, rules gitpack.Rules, limit int64) error {
	limited := &io.LimitedReader{R: pack, N: limit + 1}
	err := into.Receive(limited, rules)
	switch {
	case errors.Is(err, gitpack.ErrTooLarge):
		return fmt.Errorf("%w of %d MiB; remove that from its history, or move it to Git LFS", err, rules.MaxObjectSize>>20)
	case err != nil && limited.N == 0:
		return fmt.Errorf("the repository is larger than the limit of %d MiB; keep the manifests in one of their own", limit>>20)
	}
	return err
}
