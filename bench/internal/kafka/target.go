package kafka

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/twmb/franz-go/pkg/kgo"
	franzscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/scram"
)

// Target is what a client process is told of the broker. Each of its configurations is new, and shares no cache.
type Target struct {
	Addr           string
	CA             []byte
	User, Password string
	Topic          string
}

func (t Target) tls() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(t.CA)
	return &tls.Config{RootCAs: roots}
}

func (t Target) klink() klink.Config {
	return klink.Config{TLS: t.tls(), SASL: scram.SHA512(t.User, t.Password)}
}

// franz has franz-go do its own TLS and SASL.
func (t Target) franz() []kgo.Opt {
	login := franzscram.Auth{User: t.User, Pass: t.Password}.AsSha512Mechanism()
	return []kgo.Opt{kgo.SeedBrokers(t.Addr), kgo.DialTLSConfig(t.tls()), kgo.SASL(login)}
}
