package bench

import (
	"context"
	"net"
	"sync/atomic"
)

// proxy gives an API server another address, and can make that address unreachable.
type proxy struct {
	address string
	// refuse closes the port and all connections.
	refuse func()
	// hanging has the proxy accept connections and bytes, and pass on nothing.
	hanging atomic.Bool
	used    atomic.Bool
}

func (s *session) newProxy(server string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	ctx, cancel := context.WithCancel(s.Context())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	p := &proxy{address: listener.Addr().String(), refuse: cancel}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			p.used.Store(true)
			go p.serve(ctx, near, server)
		}
	}()
	return p
}

func (p *proxy) serve(ctx context.Context, near net.Conn, server string) {
	defer near.Close()
	stop := context.AfterFunc(ctx, func() { _ = near.Close() })
	defer stop()
	if p.hanging.Load() {
		p.forward(near, nil)
		return
	}
	far, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	defer far.Close()
	go func() {
		p.forward(far, near)
		if !p.hanging.Load() {
			_ = near.Close() // it may be closed already
		}
	}()
	p.forward(near, far)
}

// forward does not use io.Copy, which holds a pipe, and so two more files, for each direction.
func (p *proxy) forward(from, to net.Conn) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		if n > 0 && !p.hanging.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
