//go:build unix

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/sasl"
	franzplain "github.com/twmb/franz-go/pkg/sasl/plain"
	franzscram "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/franz"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
)

func franzMechanismsOf(user, password string) []sasl.Mechanism {
	auth := franzscram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{
		franzplain.Auth{User: user, Pass: password}.AsMechanism(), auth.AsSha256Mechanism(), auth.AsSha512Mechanism(),
	}
}

func TestAdaptedMechanismsLogIn(t *testing.T) {
	b := setUp(t)
	for _, mechanism := range franzMechanismsOf(broker.Alice.Name, broker.Alice.Password) {
		t.Run(mechanism.Name(), func(t *testing.T) {
			adapted := franz.Adapt(mechanism)
			peer := newClient(t, klink.Config{TLS: b.TLS(), SASL: adapted}).served(b.Addr(broker.SASLSSL))
			assert.Equal(t, mechanism.Name(), peer.SASL.Mechanism)

			_ = newClient(t, klink.Config{SASL: adapted}).refused(b.Addr(broker.SASLPlaintext), linkerr.Config)
			newClient(t, klink.Config{SASL: adapted, AllowCleartext: true}).served(b.Addr(broker.SASLPlaintext))
		})
	}
}

func TestAdaptedMechanismsReportAWrongPassword(t *testing.T) {
	b := setUp(t)
	for _, mechanism := range franzMechanismsOf(broker.Alice.Name, "wrong") {
		client := newClient(t, klink.Config{TLS: b.TLS(), SASL: franz.Adapt(mechanism)})
		_ = client.refused(b.Addr(broker.SASLSSL), linkerr.BadCredentials)
	}
}
