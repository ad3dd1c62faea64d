package netconn_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
)

func TestLateRepliesArriveOnceAndInOrderAcrossARenewal(t *testing.T) {
	for name, readsEarly := range map[string]bool{"during a Read": true, "with nobody reading": false} {
		t.Run(name, func(t *testing.T) {
			eachLink(t, func(t *testing.T, l *link) {
				// The third is an acks=0 produce, and the others have the ids that Kafka's client keeps for SASL.
				const first = 1<<31 - 8
				for id := range uint32(4) {
					written := l.writing(request(first + id))
					l.take()
					require.NoError(t, <-written)
				}
				want := slices.Concat(reply(first), reply(first+1), reply(first+3))
				got := make([]byte, len(want))
				var read <-chan error
				if readsEarly {
					read = l.reading(got)
				}
				written := l.beginRenewal()
				time.Sleep(300 * time.Millisecond)
				l.give(want) // before the broker takes the handshake in
				l.endRenewal(written)
				if !readsEarly {
					read = l.reading(got)
				}
				require.NoError(t, <-read)
				assert.Equal(t, want, got)
			})
		})
	}
}

func TestAReplyThatStraddlesTheEndOfARenewalKeepsItsOrder(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		got := make([]byte, len(reply(7)))
		read := l.reading(got)
		// The last step is held, so that the caller is back in its Read when the renewal ends.
		release := make(chan struct{})
		l.startWith(func(context.Context) (authenticator.Exchange, error) {
			return authenticator.ExchangeFunc(func(_ context.Context, challenge []byte) ([]byte, bool, error) {
				if challenge == nil {
					return []byte("\x00alice\x00secret"), false, nil
				}
				<-release
				return nil, true, nil
			}), nil
		})
		written := l.beginRenewal()
		l.give(l.answer().Send)
		l.give(append(l.answer().Send, reply(7)[:6]...))
		synctest.Wait()
		close(release)
		l.take()
		require.NoError(t, <-written)
		l.give(reply(7)[6:])
		require.NoError(t, <-read)
		assert.Equal(t, reply(7), got)
	})
}

func TestARenewalNeverSplitsAFrameWhereverWritesEnd(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		both := slices.Concat(request(2), request(1))
		for cut := 1; cut < len(request(2)); cut++ {
			written := inBackground(func() error {
				_, first := l.Write(both[:cut])
				time.Sleep(due)
				_, second := l.Write(both[cut:])
				return errors.Join(first, second)
			})
			require.Equal(t, request(2), l.take())
			l.endRenewal(written)
			require.Equal(t, cut, l.Peer().SASL.Renewals)
		}
	})
}

func TestALinkThatIsNeverQuietOrReadRenewsOnTime(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		expiry := time.Now().Add(lifetime)
		for id := range uint32(10 * lifetime / time.Minute) {
			time.Sleep(time.Minute)
			written := l.writing(request(id))
			got := l.take()
			if saslsession.OpensRenewal(got[4:6]) {
				l.give(l.session.Receive(t.Context(), got[4:], time.Now()).Send)
				l.converse()
				expiry, got = time.Now().Add(lifetime), l.take()
			}
			require.NoError(t, <-written)
			require.Equal(t, request(id), got)
			require.True(t, time.Now().Before(expiry))
		}
		assert.InDelta(t, 12, l.Peer().SASL.Renewals, 1)
	})
}

func TestALinkIdlePastItsExpiryRenewsFirst(t *testing.T) {
	eachLink(t, func(_ *testing.T, l *link) {
		time.Sleep(3 * lifetime)
		l.endRenewal(l.beginRenewal())
	})
}

func TestAnInterruptedReadNeverAbortsARenewal(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		got := make([]byte, len(reply(1)))
		read := l.reading(got)
		written := l.beginRenewal()
		handshake := l.answer().Send
		for _, b := range handshake {
			l.give([]byte{b})
			synctest.Wait()
			require.NoError(t, l.SetReadDeadline(longAgo))
			require.ErrorIs(t, <-read, os.ErrDeadlineExceeded)
			synctest.Wait()
			require.NoError(t, l.SetReadDeadline(time.Time{}))
			read = l.reading(got)
		}
		l.endRenewal(written)
		l.give(reply(1))
		require.NoError(t, <-read)
		assert.Equal(t, reply(1), got)
		assert.Empty(t, l.failures)
	})
}

func TestAReadDeadlineOutlivesARenewalThatIgnoredIt(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		deadline := time.Now().Add(lifetime)
		require.NoError(t, l.SetReadDeadline(deadline))
		l.endRenewal(l.beginRenewal())
		require.ErrorIs(t, <-l.reading(make([]byte, 1)), os.ErrDeadlineExceeded)
		assert.Zero(t, time.Since(deadline))
		l.endRenewal(l.beginRenewal())
	})
}

func TestACallerThatReadsOnlyAfterItsWriteGetsALargeReplyFromBeforeARenewal(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		large := frame(make([]byte, 8*saslsession.MaxStaged))
		written := l.beginRenewal()
		handshake := l.answer().Send
		l.give(large[:saslsession.MaxStaged])
		given := inBackground(func() error { _, err := l.far.Write(large[saslsession.MaxStaged:]); return err })
		require.NoError(t, <-written)
		require.Empty(t, given, "little is set aside")

		got := make([]byte, len(large))
		require.NoError(t, <-l.reading(got))
		assert.Equal(t, large, got)
		require.NoError(t, <-given)
		l.give(handshake)
		l.converse()
		assert.Equal(t, request(1), l.take())
	})
}

func TestARefusedRenewalIsRetriableAndKeepsEarlierReplies(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.startWith(func(ctx context.Context) (authenticator.Exchange, error) {
			return plain.New("bob", "other").Start(ctx, authenticator.Link{Encrypted: true})
		})
		written := l.beginRenewal()
		l.give(append(reply(9), l.answer().Send...))
		l.give(l.answer().Send)
		err := <-written
		assertEnded(t, err, linkerr.BadCredentials)
		require.NoError(t, l.SetDeadline(time.Time{}))
		got, err := io.ReadAll(l)
		assert.Equal(t, reply(9), got)
		assertEnded(t, err, linkerr.BadCredentials)
		assert.Len(t, l.failures, 1)
	})
}

func TestARenewalWithoutCredentialsLetsARequestGoOnlyWhileTheSessionLasts(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		failOnceAfter := func(delay time.Duration) {
			l.startWith(func(context.Context) (authenticator.Exchange, error) {
				l.start.Store(nil)
				time.Sleep(delay)
				return nil, errors.New("the vault is down")
			})
		}
		login := *l.Peer().SASL
		failOnceAfter(0)
		written := l.beginRenewal()
		require.Equal(t, request(1), l.take())
		require.NoError(t, <-written)
		assert.Equal(t, login, *l.Peer().SASL)

		time.Sleep(lifetime)
		failOnceAfter(time.Second)
		l.endRenewal(l.writing(request(1)))
	})
}

func TestACloseInARenewalIsReportedSinceARequestIsLost(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		written := l.beginRenewal()
		l.take()
		l.far.Close()
		assertEnded(t, <-written, linkerr.Closed)
		assert.EqualValues(t, 1, l.recorder.Stats().FailedRenewals)
	})
}

// stalls are the points at which a Write can block.
var stalls = map[string]func(l *link) <-chan error{
	"for room":                 func(l *link) <-chan error { return l.writing(request(1)) },
	"for room for a handshake": (*link).beginRenewal,
	"for a reply": func(l *link) <-chan error {
		defer l.take()
		return l.beginRenewal()
	},
	"for credentials": func(l *link) <-chan error {
		l.startWith(func(ctx context.Context) (authenticator.Exchange, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		return l.beginRenewal()
	},
}

func eachStall(t *testing.T, test func(t *testing.T, l *link, written, read <-chan error)) {
	for name, stall := range stalls {
		for order, readsFirst := range map[string]bool{", behind a Read": true, ", before a Read": false} {
			t.Run(name+order, func(t *testing.T) {
				eachLink(t, func(t *testing.T, l *link) {
					var read <-chan error
					if readsFirst {
						read = l.reading(make([]byte, 1))
					}
					written := stall(l)
					synctest.Wait()
					if !readsFirst {
						read = l.reading(make([]byte, 1))
					}
					synctest.Wait()
					test(t, l, written, read)
				})
			})
		}
	}
}

func TestCloseEndsWhateverWaitsAtOnce(t *testing.T) {
	eachStall(t, func(t *testing.T, l *link, written, read <-chan error) {
		began := time.Now()
		require.NoError(t, l.Close())
		assert.ErrorIs(t, <-written, net.ErrClosed)
		assert.ErrorIs(t, <-read, net.ErrClosed)
		assert.ErrorIs(t, l.Close(), net.ErrClosed)
		assert.Zero(t, time.Since(began))
		assert.Empty(t, l.failures)
	})
}

// tunnel is closed by a read deadline that passes, as a WebSocket's connection is.
type tunnel struct{ net.Conn }

func (c tunnel) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.Close()
	}
	return n, err
}

func TestARenewalSetsNoDeadlineOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		l := open(t, tunnel{near}, far, false, true)
		defer l.Close()
		defer far.Close()
		l.startWith(func(context.Context) (authenticator.Exchange, error) {
			return authenticator.ExchangeFunc(func(_ context.Context, challenge []byte) ([]byte, bool, error) {
				if challenge == nil {
					return []byte("\x00alice\x00secret"), false, nil
				}
				time.Sleep(time.Millisecond) // The link reads meanwhile.
				return nil, true, nil
			}), nil
		})
		l.endRenewal(l.beginRenewal())
		l.endRenewal(l.beginRenewal())
	})
}
