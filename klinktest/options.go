package klinktest

import (
	"cmp"
	"context"
	"crypto/tls"
	"slices"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// Protocol is a value of Kafka's security.protocol.
type Protocol string

// The four protocols.
const (
	Plaintext     Protocol = "PLAINTEXT"
	SSL           Protocol = "SSL"
	SASLPlaintext Protocol = "SASL_PLAINTEXT"
	SASLSSL       Protocol = "SASL_SSL"
)

func (p Protocol) hasTLS() bool  { return p == SSL || p == SASLSSL }
func (p Protocol) hasSASL() bool { return p == SASLPlaintext || p == SASLSSL }

// Options describe an endpoint. The zero value is SASL_SSL, with no topics and no handler.
type Options struct {
	// Protocol is [SASLSSL] by default.
	Protocol Protocol
	// Mechanisms are the built-in mechanisms that the endpoint offers. [Server.Config] logs in with the first. They
	// need a Protocol with SASL. If this and OwnMechanisms are both empty, the default is SCRAM-SHA-512,
	// SCRAM-SHA-256 and PLAIN.
	Mechanisms []Mechanism
	// OwnMechanisms are offered too. To use one, the caller sets its client side in the client's settings.
	OwnMechanisms []authenticator.ServerMechanism
	// RequireClientCert refuses a client without a certificate from [Server.CA]. RequestClientCert asks for such a
	// certificate, but also accepts a client that has none. Both need a Protocol with TLS.
	RequireClientCert, RequestClientCert bool
	// FailureDelay is how long the endpoint waits before it refuses a login. The default is 100 ms, as in Kafka. A
	// negative value means no delay.
	FailureDelay time.Duration
	// SessionLifetime, if positive, is how long a login stays valid, like connections.max.reauth.ms. After that, a
	// client must renew (re-authenticate) its session before its next request. As in Kafka, renewals must be at least 1
	// s apart. It needs a Protocol with SASL.
	SessionLifetime time.Duration
	// ClusterID is the id that the endpoint gives for its cluster. The default is "klinktest".
	ClusterID string
	// Topics are the topics that Metadata lists. Each has one partition, which the endpoint leads.
	Topics []string
	// Handler takes the frames that the endpoint does not answer itself. If it is nil, such a frame closes
	// its link.
	Handler Handler
	// APIVersions are the requests that Handler supports. The reply to ApiVersions lists them together with the
	// endpoint's own. Kafka clients send only the requests that are listed.
	APIVersions []transport.APIVersion
}

// Handler answers one frame. The reply is a frame without its length, so a Kafka response starts with the
// correlation id. A nil reply sends nothing, as for acks=0, and an error closes the link.
//
// Each call has its own goroutine, and may block until [Server.Close] cancels ctx. Other links are served meanwhile.
// The next frame of the same link waits, so that its replies stay in order. A panic is not recovered.
type Handler func(ctx context.Context, request Request) (reply []byte, err error)

// Request is a frame from a client.
type Request struct {
	// Payload is the frame without its length, Kafka's header included. The handler may keep or change it.
	Payload []byte
	// Peer says who sent it.
	Peer transport.Peer
}

func (o Options) protocol() Protocol { return cmp.Or(o.Protocol, SASLSSL) }

func (o Options) mechanisms() []Mechanism {
	if o.protocol().hasSASL() && len(o.Mechanisms)+len(o.OwnMechanisms) == 0 {
		return []Mechanism{SCRAMSHA512, SCRAMSHA256, Plain}
	}
	return slices.Clone(o.Mechanisms)
}

func (o Options) clientAuth() tls.ClientAuthType {
	switch {
	case o.RequireClientCert:
		return tls.RequireAndVerifyClientCert
	case o.RequestClientCert:
		return tls.VerifyClientCertIfGiven
	default:
		return tls.NoClientCert
	}
}

func (o Options) check() error {
	if !slices.Contains([]Protocol{Plaintext, SSL, SASLPlaintext, SASLSSL}, o.protocol()) {
		return badOptions("Protocol is %q, not PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", o.Protocol)
	}
	if o.clientAuth() != tls.NoClientCert && !o.protocol().hasTLS() {
		return badOptions("a client certificate needs TLS, and Protocol is %s", o.Protocol)
	}
	if len(o.Mechanisms)+len(o.OwnMechanisms) > 0 && !o.protocol().hasSASL() {
		return badOptions("a mechanism needs SASL, and Protocol is %s", o.Protocol)
	}
	for _, mechanism := range o.Mechanisms {
		if _, known := builtIn[mechanism]; !known {
			return badOptions("Mechanisms has %q, not PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER: "+
				"any other goes in OwnMechanisms", mechanism)
		}
	}
	listed := map[int16]bool{}
	for _, api := range slices.Concat(ownVersions, o.APIVersions) {
		if listed[api.Key] {
			return badOptions("APIVersions has key %d, which is listed already or is the endpoint's own", api.Key)
		}
		listed[api.Key] = true
	}
	return nil
}

func badOptions(format string, args ...any) error {
	return linkerr.Errorf(linkerr.Config, format, args...).At("", linkerr.StageConfig)
}
