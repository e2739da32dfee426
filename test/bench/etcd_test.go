package bench

import (
	"net/url"
	"path"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"
)

func (s *session) startEtcd(dir string) *embed.Etcd {
	config := embed.NewConfig()
	config.Dir, config.QuotaBackendBytes = filepath.Join(dir, "etcd"), 8<<30
	config.ListenClientUrls, config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}, nil
	config.ZapLoggerBuilder, config.EnableGRPCGateway = embed.NewZapLoggerBuilder(zap.NewNop()), false
	etcd, err := embed.StartEtcd(config)
	s.check(err)
	<-etcd.Server.ReadyNotify()
	return etcd
}

// watchEtcd reports each write and deletion of some resources, in the namespaces whose names have a prefix.
// It costs the API server nothing.
func (c *cluster) watchEtcd(prefix string, resources []string, report func(write)) {
	stream := c.etcd.Server.Watchable().NewWatchStream()
	for _, resource := range resources {
		from := "/registry/" + resource + "/" + prefix
		_, err := stream.Watch(mvcc.WatchID(0), []byte(from), []byte(from+"\xff"), 0)
		c.check(err)
	}
	stop := c.stop
	c.stop = c.once(func() {
		stream.Close()
		stop()
	})
	go func() {
		for response := range stream.Chan() {
			for i := range response.Events {
				report(write{path.Base(string(response.Events[i].Kv.Key)), time.Now()})
			}
		}
	}()
}

// watchState keeps the time of the last write to the controller's records and renders.
func (c *cluster) watchState() {
	c.stateWritten.Store(&time.Time{})
	c.watchEtcd(stateNamespace+"/", []string{"configmaps", "secrets"}, func(w write) { c.stateWritten.Store(&w.at) })
}
