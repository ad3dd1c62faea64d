package probe_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

func TestRenewalOutcomes(t *testing.T) {
	leaktest.Check(t)
	for want, options := range map[probe.Renewal]klinktest.Options{
		probe.Renewed:       {SessionLifetime: time.Hour},
		probe.RenewalNoEnd:  {},
		probe.RenewalNoSASL: {Protocol: klinktest.SSL},
	} {
		config := start(t, options).Config()
		report := probe.Run(t.Context(), config, probe.Options{Renew: true})
		require.NoError(t, report.Err())
		assert.Equal(t, want, report.Links[0].Renewal)
		assert.Empty(t, probe.Run(t.Context(), config, probe.Options{}).Links[0].Renewal)
	}
}

func TestAFailedOrPostponedRenewalFailsTheLink(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{SessionLifetime: time.Hour})
	for cause, secondErr := range map[linkerr.Cause]error{linkerr.BadCredentials: nil,
		linkerr.CredentialsUnavailable: errors.New("the vault is sealed")} {
		var asked atomic.Int32
		config := server.Config()
		config.SASL = scram.From(scram.HashSHA512, func(context.Context) (string, string, error) {
			user, password := server.Credentials()
			if asked.Add(1) > 1 {
				return user, "wrong", secondErr
			}
			return user, password, nil
		})
		link := failing(t, config, probe.Options{Renew: true}, cause).Links[0]
		assert.Equal(t, probe.RenewalFailed, link.Renewal)
		assert.Equal(t, linkerr.StageSASL, link.Failure.Stage)
		assert.ErrorContains(t, link.Failure, "its renewal did not")
		assert.NotContains(t, stages(link), linkerr.StageData)
	}
}
