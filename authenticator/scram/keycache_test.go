package scram_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/internal/offload"
)

func TestAThousandLoginsAtOnceDeriveOneKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const logins = 1000
		var derivations, succeeded atomic.Int32
		release := make(chan struct{})
		server := serverOf(scram.HashSHA512, "alice", "pw")
		client := scram.OnDerive(scram.SHA512("alice", "pw"), func() {
			derivations.Add(1)
			<-release
		})
		var running sync.WaitGroup
		for range logins {
			running.Go(func() {
				if _, err := logIn(t.Context(), client, server); err == nil {
					succeeded.Add(1)
				}
			})
		}
		synctest.Wait() // Every login now needs the key, and none has it.
		close(release)
		running.Wait()
		assert.EqualValues(t, logins, succeeded.Load())
		assert.EqualValues(t, 1, derivations.Load())
	})
}

func TestAWaitingLoginGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		server := rfcServer(t)
		client := scram.OnDerive(rfcClient(), func() { <-release })
		start := func(ctx context.Context) <-chan error {
			result := make(chan error, 1)
			go func() {
				_, err := logIn(ctx, client, server)
				result <- err
			}()
			synctest.Wait()
			return result
		}
		derivingCtx, cancelDeriving := context.WithCancel(t.Context())
		impatientCtx, cancelImpatient := context.WithCancel(t.Context())
		deriving, impatient, patient := start(derivingCtx), start(impatientCtx), start(t.Context())

		cancelImpatient()
		require.ErrorIs(t, <-impatient, context.Canceled)

		cancelDeriving()
		close(release)
		require.NoError(t, <-deriving, "a derivation runs to its end")
		require.NoError(t, <-patient, "the end of the deriving login must not fail the others")
	})
}

func TestAnEndedLoginDerivesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := logIn(ctx, scram.OnDerive(rfcClient(), func() { t.Error("a key was derived") }), rfcServer(t))
	require.ErrorIs(t, err, context.Canceled)
}

func TestKeysAreDroppedAfterTooManySalts(t *testing.T) {
	eachKind(t, func(t *testing.T, newClient func() authenticator.Mechanism) {
		derivations := 0
		client := scram.OnDerive(newClient(), func() { derivations++ })
		derives := func(salt, iterations int) bool {
			before := derivations
			exchange, _ := openClient(t, client)
			challenge := fmt.Sprintf("r=%s,s=%s,i=%d", rfcNonce, encode(fmt.Appendf(nil, "%016d", salt)), iterations)
			_, _, err := exchange.Step(t.Context(), []byte(challenge))
			require.NoError(t, err)
			return derivations > before
		}
		for salt := range scram.MaxCached {
			require.True(t, derives(salt, 4096))
		}
		assert.False(t, derives(0, 4096), "a full cache still has its first key")
		assert.True(t, derives(scram.MaxCached, 4096))
		assert.True(t, derives(0, 4096), "one salt too many empties the cache")
		assert.False(t, derives(0, 4096), "the new cache keeps keys")
		assert.True(t, derives(0, 4097), "other iterations make another key")
	})
}

func TestKeysAreDroppedAfterTooManyPasswords(t *testing.T) {
	derivations, password := 0, 0
	source := func(context.Context) (string, string, error) { return rfcUser, fmt.Sprint(password), nil }
	fixedNonce := scram.WithClientNonce(scram.From(scram.HashSHA256, source), rfcClientNonce)
	client := scram.OnDerive(fixedNonce, func() { derivations++ })
	derives := func(next int) bool {
		before := derivations
		password = next
		exchange, _ := openClient(t, client)
		_, _, err := exchange.Step(t.Context(), []byte(rfcServerFirst))
		require.NoError(t, err)
		return derivations > before
	}
	for next := range scram.MaxCached {
		require.True(t, derives(next))
	}
	assert.False(t, derives(0), "a full cache still has its first password")
	assert.True(t, derives(scram.MaxCached))
	assert.True(t, derives(0), "one password too many empties the cache")
}

func TestRotatedCredentialsTakeEffectAtTheNextLogin(t *testing.T) {
	user, password := rfcUser, rfcPassword
	client := scram.From(scram.HashSHA256, func(context.Context) (string, string, error) { return user, password, nil })
	// The salt never changes, so that only the credentials tell the cached keys apart.
	logInWith := func(serverPassword string) (string, error) {
		credential, err := scram.DeriveCredential(scram.HashSHA256, serverPassword, decode(t, rfcSalt), 4096)
		require.NoError(t, err)
		return logIn(t.Context(), client, scram.Server(scram.HashSHA256, always(credential, true)))
	}
	_, err := logInWith(rfcPassword)
	require.NoError(t, err)

	password = "rotated"
	_, err = logInWith("rotated")
	require.NoError(t, err)
	_, err = logInWith(rfcPassword)
	require.Error(t, err)

	user = "successor"
	principal, err := logInWith("rotated")
	require.NoError(t, err)
	assert.Equal(t, "successor", principal)
}

func BenchmarkLogin(b *testing.B) {
	server, shared := serverOf(scram.HashSHA512, "alice", "pw"), scram.SHA512("alice", "pw")
	b.Run("cached", func(b *testing.B) {
		for b.Loop() {
			_, err := logIn(b.Context(), shared, server)
			require.NoError(b, err)
		}
	})
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			_, err := logIn(b.Context(), scram.SHA512("alice", "pw"), server)
			require.NoError(b, err)
		}
	})
}

// A quick step runs on the poll goroutine, which must not wait for another login's derivation.
func TestAStepIsNotQuickWhileItsKeyIsBeingDerived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		client := scram.OnDerive(rfcClient(), func() { <-release })
		deriving, _ := openClient(t, client)
		go func() {
			_, _, err := deriving.Step(t.Context(), []byte(rfcServerFirst))
			assert.NoError(t, err)
		}()
		synctest.Wait()
		second, _ := openClient(t, client)
		isQuick := second.(interface{ StepIsQuick([]byte) offload.Quick }).StepIsQuick
		assert.False(t, bool(isQuick([]byte(rfcServerFirst))))
		close(release)
		synctest.Wait()
		assert.True(t, bool(isQuick([]byte(rfcServerFirst))))
	})
}
