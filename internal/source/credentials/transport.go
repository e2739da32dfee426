package credentials

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/reconciler/reconciler/internal/base/memo"
)

// Client returns an HTTP client that authenticates only to the repository's server. Reuse
// the client: it caches connections and GitHub App tokens.
func (a Access) Client() *http.Client {
	var header headerFunc
	switch {
	case a.BearerToken != "":
		header = fixed(http.Header{"Authorization": {"Bearer " + a.BearerToken}})
	case a.Password != "":
		header = fixed(http.Header{"Authorization": {Basic(a.User(), a.Password)}})
	case a.GitHubApp.Key != "":
		header = newInstallation(a).header
	default:
		return &http.Client{Transport: a.Transport()}
	}
	return &http.Client{Transport: headerTransport{a.Transport(), a.server(), header}}
}

type headerFunc func(context.Context) (http.Header, error)

func fixed(header http.Header) headerFunc {
	return func(context.Context) (http.Header, error) { return header, nil }
}

// tokenUser is the user name for a token that comes without one, as in Argo CD.
const tokenUser = "x-access-token"

// User returns the user name to send with the password.
func (a Access) User() string { return cmp.Or(a.Username, tokenUser) }

// Basic returns the Authorization header for a password.
func Basic(username, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
}

// WithHeader returns a transport that adds a header to the requests for url's server only.
// Setting the header on the request instead would let net/http forward it on a redirect to a subdomain or another port.
func WithHeader(next http.RoundTripper, url string, header http.Header) http.RoundTripper {
	return headerTransport{next, Access{URL: url}.server(), fixed(header)}
}

// Serves reports whether a request goes to the repository's own server.
func (a Access) Serves(request *url.URL) bool { return a.server().allows(serverOf(request)) }

func serverOf(u *url.URL) server {
	at, _ := parseAddress(u.Scheme + "://" + u.Host)
	return at.server
}

// headerTransport adds headers to the requests for one server. A header that the request already has is kept.
type headerTransport struct {
	next   http.RoundTripper
	server server
	header headerFunc
}

func (t headerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.server.host == "" || !t.server.allows(serverOf(request.URL)) {
		return t.next.RoundTrip(request)
	}
	header, err := t.header(request.Context())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	for name := range header {
		if request.Header.Get(name) == "" {
			request.Header.Set(name, header.Get(name))
		}
	}
	return t.next.RoundTrip(request)
}

// Transport returns a transport with the proxy and TLS settings, which adds no Authorization header.
// The client certificate and Insecure apply only to the repository's own server.
func (a Access) Transport() http.RoundTripper {
	return &router{access: a}
}

// router keeps a transport for each server, since each has its own TLS settings.
type router struct {
	access     Access
	transports memo.Map[server, *http.Transport]
}

func (r *router) RoundTrip(request *http.Request) (*http.Response, error) {
	to := serverOf(request.URL)
	transport, err := r.transports.Try(to, func() (*http.Transport, error) { return r.access.newTransport(to) })
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(request)
}

func (a Access) newTransport(to server) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = func(request *http.Request) (*url.URL, error) { return a.ProxyFor(request.URL) }
	config, err := a.tlsConfig(to)
	transport.TLSClientConfig = config
	return transport, err
}

func (a Access) tlsConfig(to server) (*tls.Config, error) {
	config := &tls.Config{}
	if authority, own := a.trust.authorities[strings.Trim(to.host, "[]")]; own {
		pool, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		pool.AppendCertsFromPEM([]byte(authority))
		config.RootCAs = pool
	}
	if !a.server().allows(to) {
		return config, nil
	}
	config.InsecureSkipVerify = a.Insecure
	if a.ClientCert != "" {
		pair, err := tls.X509KeyPair([]byte(a.ClientCert), []byte(a.ClientKey))
		if err != nil {
			return nil, errors.New("the client certificate and its key do not match")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// ProxyFor returns the proxy for an HTTP URL, or nil. The Secret's settings
// replace those of the environment.
func (a Access) ProxyFor(target *url.URL) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	if a.Proxy != "" {
		config = &httpproxy.Config{HTTPProxy: a.Proxy, HTTPSProxy: a.Proxy}
	}
	config.NoProxy = cmp.Or(a.NoProxy, config.NoProxy)
	return config.ProxyFunc()(target)
}
