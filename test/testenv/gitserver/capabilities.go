package gitserver

import (
	"bytes"
	"maps"
	"net/http"
	"net/http/httptest"
)

// ServeHTTPWithout serves the repository as a server that does not advertise one of Git's capabilities, such as shallow.
func (r *Repo) ServeHTTPWithout(capability string) *Server {
	r.t.Helper()
	return r.serve("http", "", func(plain *http.Server) daemon {
		plain.Handler = hideCapability(capability, plain.Handler)
		return plain
	})
}

func hideCapability(capability string, next http.Handler) http.HandlerFunc {
	listed := []byte(" " + capability + " ")
	// Another name of the same length keeps the length of the line right.
	unknown := []byte(" x" + capability[1:] + " ")
	return func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet {
			next.ServeHTTP(w, request)
			return
		}
		listing := httptest.NewRecorder()
		next.ServeHTTP(listing, request)
		maps.Copy(w.Header(), listing.Header())
		w.WriteHeader(listing.Code)
		_, _ = w.Write(bytes.Replace(listing.Body.Bytes(), listed, unknown, 1)) // the client reports a failure
	}
}
