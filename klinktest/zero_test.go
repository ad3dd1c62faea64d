package klinktest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/franz"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

func TestAZeroServerHasNothingToConnectTo(t *testing.T) {
	var server klinktest.Server
	user, password := server.Credentials()
	assert.Empty(t, user+password)
	assert.Nil(t, server.CA())
	assert.Contains(t, server.Properties(), "invalid")
	assert.Equal(t, []string{server.Addr()}, server.Config().Brokers)
	require.ErrorContains(t, server.Close(), "Start")
}

func TestAMechanismMadeOfZeroValuesFailsAsConfig(t *testing.T) {
	server := start(t, klinktest.Options{})
	for name, mechanism := range map[string]authenticator.Mechanism{
		"plain, empty":   plain.New("", ""),
		"plain, nil":     plain.From(nil),
		"scram, empty":   scram.SHA512("", ""),
		"scram, nil":     scram.From(scram.HashSHA512, nil),
		"scram, no hash": scram.DelegationToken("", "id", "hmac"),
		"franz, nil":     franz.Adapt[franz.Session](nil),
	} {
		config := server.Config()
		config.SASL = mechanism
		dialer, err := klink.NewDialer(config)
		if err == nil {
			_, err = dialer.DialContext(t.Context(), "tcp", server.Addr())
		}
		assert.ErrorIs(t, err, linkerr.Config, name)
	}
	_, err := klinktest.Start(klinktest.Options{OwnMechanisms: []authenticator.ServerMechanism{scram.Server("", nil)}})
	assert.ErrorContains(t, err, "no name")
}
