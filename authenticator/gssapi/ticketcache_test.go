package gssapi

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/gssapi/internal/store"
)

const life = 100 * time.Minute

var errDown = errors.New("the KDC is down")

// rig is a ticketCache whose file and KDC the test controls.
type rig struct {
	*ticketCache
	t       *testing.T
	file    credentials
	fetches int
	// fault, if set, is what a fetch does.
	fault func(context.Context) error
}

func down(context.Context) error { return errDown }

func silent(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, file: credentials{owner: store.ParsePrincipal("alice@A")}}
		r.ticketCache = newTicketCache("kafka", func() (credentials, error) { return r.file, nil }, nil)
		r.fetch = func(ctx context.Context, from credentials, _ string) (store.Ticket, error) {
			if r.fetches++; r.fault != nil {
				return store.Ticket{}, r.fault(ctx)
			}
			return store.Ticket{Client: from.owner, End: time.Now().Add(life)}, nil
		}
		test(t, r)
	})
}

// left returns how long the ticket of a login has to run.
func (r *rig) left(host string) time.Duration {
	ticket, err := r.ticketFor(r.t.Context(), host)
	require.NoError(r.t, err)
	return time.Until(ticket.End)
}

func TestTicketIsReplacedInTheLastFifthOfItsLife(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.left("a")
		time.Sleep(79 * time.Minute)
		assert.Equal(t, 21*time.Minute, r.left("A."))
		time.Sleep(time.Minute)
		assert.Equal(t, life, r.left("a"))
		time.Sleep(2 * life)
		r.left("b")
		assert.Len(t, r.byHost, 1, "a broker that has gone is forgotten")
	})
}

func TestValidTicketOutlastsAnOutageAndAnExpiredOneIsNeverSent(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.left("a")
		r.fault = silent
		time.Sleep(90 * time.Minute)
		for range 3 {
			assert.Equal(t, 10*time.Minute-refreshTimeout, r.left("a"))
		}
		assert.Equal(t, 2, r.fetches)

		r.fault = down
		time.Sleep(10 * time.Minute)
		for range 3 {
			_, err := r.ticketFor(t.Context(), "a")
			assert.ErrorIs(t, err, errDown)
		}
		assert.Equal(t, 3, r.fetches, "a failure is shared")

		r.fault = nil
		time.Sleep(failureCacheTime)
		assert.Equal(t, life, r.left("a"))
	})
}

func TestPreviousPrincipalsTicketIsNeverSent(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.left("a")
		r.file, r.fault = credentials{owner: store.ParsePrincipal("bob@A"), digest: [32]byte{1}}, down
		_, err := r.ticketFor(t.Context(), "a")
		assert.ErrorIs(t, err, errDown)
	})
}

func TestOneLinksWaitDoesNotHarmOthers(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.left("a")
		time.Sleep(90 * time.Minute)
		r.fault = silent
		stuck, end := context.WithCancel(t.Context())
		go func() { _, _ = r.ticketFor(stuck, "b") }()
		synctest.Wait()
		assert.Equal(t, 10*time.Minute, r.left("a"))

		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.ticketFor(brief, "b")
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		end()
		synctest.Wait()
		r.fault = nil
		assert.Equal(t, life, r.left("b"))
	})
}
