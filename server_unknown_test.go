package klink_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

// overheard is a mechanism that keeps the server's challenges.
type overheard struct {
	authenticator.Mechanism
	challenges *[]string
}

func (o overheard) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	exchange, err := o.Mechanism.Start(ctx, link)
	return authenticator.ExchangeFunc(func(ctx context.Context, challenge []byte) ([]byte, bool, error) {
		*o.challenges = append(*o.challenges, string(challenge))
		return exchange.Step(ctx, challenge)
	}), err
}

func TestAnUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	leaktest.Check(t)
	const delay = 50 * time.Millisecond
	rig := newEchoRig(t, klink.Config{},
		klink.ServerConfig{AllowCleartext: true, FailureDelay: delay, SASL: []authenticator.ServerMechanism{
			plainServer[0],
			scram.Server(scram.HashSHA256, scram.Users(scram.HashSHA256, map[string]string{"alice": "secret"})),
		}})
	attempt := func(mechanism authenticator.Mechanism) (refusal string, challenges []string) {
		began := time.Now()
		rig.connect("client", loggingInBy(t, overheard{mechanism, &challenges}))
		refusal = rig.echo("client").failsWith(t, linkerr.BadCredentials)
		assert.GreaterOrEqual(t, time.Since(began), delay)
		return refusal, challenges
	}
	for _, logIn := range []func(user, password string) authenticator.Mechanism{plain.New, scram.SHA256} {
		wrong, rounds := attempt(logIn("alice", "wrong"))
		unknown, decoyRounds := attempt(logIn("nobody", "wrong"))
		assert.Equal(t, wrong, unknown)
		assert.Len(t, decoyRounds, len(rounds))
	}

	saltOf := func(user string) string {
		_, challenges := attempt(scram.SHA256(user, "wrong"))
		fields := regexp.MustCompile(`^r=[^,]+,s=([^,]{44}),i=4096$`).FindStringSubmatch(challenges[1])
		require.NotNil(t, fields, challenges[1])
		return fields[1]
	}
	salts := map[string]bool{}
	for _, user := range []string{"alice", "nobody", "nobody else", "alice", "nobody"} {
		salts[saltOf(user)] = true
	}
	assert.Len(t, salts, 3, "each name has its own salt, and keeps it")
}

// Each HMAC or key derivation allocates several times. So counting allocations shows that one was skipped, which timing
// could not do reliably.
func TestAnUnknownSCRAMUserCostsTheHashingOfAWrongPassword(t *testing.T) {
	mechanism := scram.Server(scram.HashSHA256, scram.Users(scram.HashSHA256, map[string]string{"alice": "secret"}))
	proof := base64.StdEncoding.EncodeToString(make([]byte, 32))
	allocations := func(user string) float64 {
		return testing.AllocsPerRun(100, func() {
			exchange, err := mechanism.Start(t.Context(), authenticator.Link{})
			require.NoError(t, err)
			challenge, _, err := exchange.Step(t.Context(), []byte("n,,n="+user+",r=nonce"))
			require.NoError(t, err)
			nonce, _, _ := strings.Cut(string(challenge), ",")
			_, _, err = exchange.Step(t.Context(), fmt.Appendf(nil, "c=biws,%s,p=%s", nonce, proof))
			require.EqualError(t, err, "invalid user name or password")
		})
	}
	const keyCopies, noise = 2, 1
	assert.InDelta(t, allocations("alice")-keyCopies, allocations("alick"), noise)
}
