package ssl_test

import (
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

// hook is a place where crypto/tls calls the user's code. install puts call there, ahead of a good answer.
type hook struct {
	name    string
	role    role
	install func(c *tls.Config, call func() error)
	// want is how the link ends if call fails.
	want verdict
}

func verifyConnection(c *tls.Config, call func() error) {
	c.VerifyConnection = func(tls.ConnectionState) error { return call() }
}

func verifyPeerCertificate(c *tls.Config, call func() error) {
	c.VerifyPeerCertificate = func([][]byte, [][]*x509.Certificate) error { return call() }
}

var hooks = []hook{
	{"VerifyConnection", asClient, verifyConnection, fatal(linkerr.CertInvalid)},
	{"VerifyConnection", asServer, verifyConnection, fatal(linkerr.ClientCertRefused)},
	{"VerifyPeerCertificate", asClient, verifyPeerCertificate, fatal(linkerr.CertInvalid)},
	{"VerifyPeerCertificate", asServer, verifyPeerCertificate, fatal(linkerr.ClientCertRefused)},
	{"GetClientCertificate", asClient, func(c *tls.Config, call func() error) {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &c.Certificates[0], call()
		}
	}, retriable(linkerr.CredentialsUnavailable)},
	{"GetCertificate", asServer, func(c *tls.Config, call func() error) {
		c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &c.Certificates[0], call() }
	}, retriable(linkerr.CredentialsUnavailable)},
	{"GetConfigForClient", asServer, func(c *tls.Config, call func() error) {
		c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, call() }
	}, retriable(linkerr.CredentialsUnavailable)},
	{"VerifyConnection of a chosen config", asServer, func(c *tls.Config, call func() error) {
		chosen := c.Clone()
		verifyConnection(chosen, call)
		c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return chosen, nil }
	}, fatal(linkerr.ClientCertRefused)},
}

func eachHook(t *testing.T, test func(*testing.T, *rig, hook)) {
	for _, h := range hooks {
		t.Run(h.name, func(t *testing.T) {
			eachVersion(t, h.role, func(t *testing.T, r *rig) {
				r.mutual()
				test(t, r, h)
			})
		})
	}
}

// firstTime makes only the first link meet misbehave.
func firstTime(misbehave func()) func() error {
	var met atomic.Bool
	return func() error {
		if !met.Swap(true) {
			misbehave()
		}
		return nil
	}
}

func TestCallbacksErrorIsNotTakenForThePeers(t *testing.T) {
	leaktest.Check(t)
	eachHook(t, func(t *testing.T, r *rig, h hook) {
		// A callback that asks a service over HTTPS can fail just so.
		services := r.ca.Identity(certs.Leaf{CommonName: "service"})[0].Leaf
		failure := &tls.CertificateVerificationError{UnverifiedCertificates: []*x509.Certificate{services}, Err: io.EOF}
		h.install(r.ours(), func() error { return failure })
		l, _ := r.refused()
		assert.ErrorIs(t, l.endsWith(h.want), failure)
		assert.NotContains(t, l.end.Info.Peer.TLS.PeerCertificates, services)
	})
}

func TestCallbackMayChooseTheCause(t *testing.T) {
	leaktest.Check(t)
	for cause, failure := range map[linkerr.Cause]error{
		linkerr.Config:      linkerr.Errorf(linkerr.Config, "no pin is set"),
		linkerr.CertExpired: x509.CertificateInvalidError{Reason: x509.Expired},
		linkerr.UnknownCA:   x509.SystemRootsError{},
	} {
		t.Run(string(cause), func(t *testing.T) {
			r := newRig(t, asClient, tls.VersionTLS13)
			verifyConnection(r.client, func() error { return failure })
			l, _ := r.refused()
			_ = l.endsWith(fatal(cause))
		})
	}
}

func TestNilFromGetClientCertificateIsAnError(t *testing.T) {
	leaktest.Check(t)
	r := newRig(t, asClient, tls.VersionTLS13)
	r.mutual()
	r.client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return nil, nil }
	l, _ := r.refused()
	assert.ErrorContains(t, l.endsWith(fatal(linkerr.Config)), "GetClientCertificate returned nil")
}

func assertPanicIsHidden(t *testing.T, err error) {
	assert.ErrorContains(t, err, "panicked")
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, errors.Unwrap(err)), "hunter2")
}

func TestPanicInACallbackFailsThatLinkAlone(t *testing.T) {
	leaktest.Check(t)
	eachHook(t, func(t *testing.T, r *rig, h hook) {
		h.install(r.ours(), firstTime(func() { panic("hunter2") }))
		l, _ := r.refused()
		assertPanicIsHidden(t, l.endsWith(h.want))
		r.establish()
	})
}

// outlastsABlock checks that links come up while the first is stuck in what install was given, and that the
// first then goes on.
func (r *rig) outlastsABlock(install func(*tls.Config, func() error)) {
	blocked := make(chan struct{})
	ctx, release := context.WithCancel(r.t.Context())
	defer release()
	install(r.ours(), firstTime(func() {
		close(blocked)
		<-ctx.Done()
	}))
	l, raw := r.open()
	peer := r.secure(raw)
	r.start(peer.Handshake)
	r.await(blocked)

	r.establish()
	require.False(r.t, l.ready)
	release()
	l.echo(peer, "late")
}

// oneSlot makes the gates that are built from now on admit one handshake.
func oneSlot(t *testing.T) {
	before := runtime.GOMAXPROCS(2)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestBlockedCallbackDelaysNoOtherLink(t *testing.T) {
	leaktest.Check(t)
	oneSlot(t)
	eachHook(t, func(_ *testing.T, r *rig, h hook) { r.outlastsABlock(h.install) })
}

// hookedKey stands for a hardware key, whose calls klink cannot see.
type hookedKey struct {
	crypto.Signer
	call func() error
}

func (k hookedKey) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	if err := k.call(); err != nil {
		return nil, err
	}
	return k.Signer.Sign(random, digest, options)
}

func hookKey(c *tls.Config, call func() error) {
	c.Certificates[0].PrivateKey = hookedKey{c.Certificates[0].PrivateKey.(crypto.Signer), call}
}

func TestBlockedKeyDelaysNoOtherLink(t *testing.T) {
	leaktest.Check(t)
	oneSlot(t)
	eachEnd(t, func(_ *testing.T, r *rig) {
		r.mutual()
		r.outlastsABlock(hookKey)
	})
}

func TestPanicInAKeyFailsThatLinkAlone(t *testing.T) {
	leaktest.Check(t)
	eachEnd(t, func(t *testing.T, r *rig) {
		r.mutual()
		hookKey(r.ours(), firstTime(func() { panic("hunter2") }))
		l, _ := r.refused()
		l.until(func() bool { return l.end != nil })
		assertPanicIsHidden(t, l.end.Err)
		r.establish()
	})
}

func TestClosingALinkEndsItsCallbacksContext(t *testing.T) {
	leaktest.Check(t)
	r := newRig(t, asServer, tls.VersionTLS13)
	entered, ended := make(chan struct{}), make(chan struct{})
	r.server.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		close(entered)
		<-hello.Context().Done()
		close(ended)
		return nil, hello.Context().Err()
	}
	l, raw := r.open()
	r.start(r.secure(raw).Handshake)
	r.await(entered)
	l.close()
	r.await(ended)
}

func TestSessionCallbackRunsAsAUserCallback(t *testing.T) {
	leaktest.Check(t)
	r := newRig(t, asServer, tls.VersionTLS12)
	r.server.WrapSession = func(tls.ConnectionState, *tls.SessionState) ([]byte, error) { return nil, io.ErrNoProgress }
	r.client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	l, _ := r.refused()
	assert.ErrorIs(t, l.endsWith(retriable(linkerr.CredentialsUnavailable)), io.ErrNoProgress)
}
