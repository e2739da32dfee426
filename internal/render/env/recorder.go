package env

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/reconciler/reconciler/internal/base/digest"
)

// FileExchange is a request with its response.
type FileExchange struct {
	Request  FileRequest
	Response FileResponse
}

// Recorder passes requests on, and keeps them with their responses.
type Recorder struct {
	Next func(FileRequest) FileResponse

	mu        sync.Mutex
	exchanges []FileExchange
}

// Send returns the response of Next.
func (r *Recorder) Send(request FileRequest) FileResponse {
	response := r.Next(request)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.exchanges = append(r.exchanges, FileExchange{request, response})
	return response
}

// Exchanges returns what was sent so far. A request comes after every response that its sender had seen.
func (r *Recorder) Exchanges() []FileExchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.exchanges)
}

// Digest identifies a response.
func (r FileResponse) Digest() digest.Sum {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %d %#v %d\n", r.Label, r.Names, r.Type, r.Error, len(r.Entries))
	for _, entry := range r.Entries {
		fmt.Fprintf(sum, "%q %d\n", entry.Name, entry.Type)
	}
	sum.Write(r.Content)
	return digest.Sum(sum.Sum(nil))
}
