package tofu

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// pluginCookie tells a provider that it was started as a plugin. The plugin protocol fixes its value.
const pluginCookie = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"

// plugin is a running provider, which talks only to this process.
type plugin struct {
	process *exec.Cmd
	conn    *grpc.ClientConn
	// protocol is the major version of the plugin protocol: "5" or "6".
	protocol string
}

// startPlugin starts a provider, confined to the workspace.
func (w *Workspace) startPlugin(ctx context.Context, program string) (*plugin, error) {
	own, err := newClientCertificate()
	if err != nil {
		return nil, err
	}
	p := &plugin{process: w.command(context.WithoutCancel(ctx), program, nil, access{env: map[string]string{
		"TF_PLUGIN_MAGIC_COOKIE": pluginCookie, "PLUGIN_PROTOCOL_VERSIONS": "5,6",
		// Nobody reads a provider's log. By default its SDK writes every step there, which is most of the work in a large plan.
		"TF_LOG_SDK": "off", "TF_LOG_SDK_PROTO": "off", "TF_LOG_SDK_FRAMEWORK": "off",
		"PLUGIN_CLIENT_CERT": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]})),
	}})}
	var stderr firstBytes
	// In a group of its own, the provider gets no signal from the terminal, and stop can end its children too.
	p.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.process.Stderr, p.process.WaitDelay = &stderr, time.Second
	stdout, err := p.process.StdoutPipe()
	if err == nil {
		err = p.process.Start()
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, p.kill)()
	handshake, _ := bufio.NewReader(stdout).ReadSlice('\n') // connect rejects what is cut short
	if err := p.connect(string(handshake), own); err != nil {
		p.stop()
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %s", err, advise(strings.TrimSpace(string(stderr)))))
	}
	return p, nil
}

// connect reads the line that a provider prints first: CORE_VERSION|PROTOCOL|NETWORK|ADDRESS|grpc|CERTIFICATE.
func (p *plugin) connect(handshake string, own tls.Certificate) error {
	fields := strings.Split(strings.TrimSpace(handshake), "|")
	if len(fields) < 6 || (fields[1] != "5" && fields[1] != "6") || fields[2] != "unix" {
		return errors.New("it did not answer with plugin protocol 5 or 6")
	}
	der, err := base64.RawStdEncoding.DecodeString(fields[5])
	if err != nil {
		return err
	}
	server, err := x509.ParseCertificate(der)
	if err != nil {
		return err
	}
	config := &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(server)
	p.protocol = fields[1]
	p.conn, err = grpc.NewClient("unix:"+fields[3], grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	return err
}

func (p *plugin) kill() {
	_ = syscall.Kill(-p.process.Process.Pid, syscall.SIGKILL) // it may have ended
}

// stop ends the provider. It gets a moment to exit by itself, as it does under OpenTofu.
func (p *plugin) stop() {
	const patience = 2 * time.Second
	if p.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = p.conn.Invoke(ctx, "/plugin.GRPCController/Shutdown", &rawMessage{}, &rawMessage{}) // it hangs up before it answers
		_ = p.conn.Close()
		defer time.AfterFunc(patience, p.kill).Stop()
	} else {
		p.kill()
	}
	_ = p.process.Wait() // its work is done
}

// newClientCertificate returns the certificate by which a provider recognizes this process.
func newClientCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		DNSNames: []string{"localhost"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true, IsCA: true,
	}
	template.Subject.CommonName = "localhost"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// firstBytes keeps the start of what is written to it, and drops the rest.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const limit = 1024
	*b = append(*b, p[:min(len(p), limit-len(*b))]...)
	return len(p), nil
}
