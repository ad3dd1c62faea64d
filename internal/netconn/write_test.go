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
	"github.com/klink/klink/linkerr"
)

func TestAWriteThatTimesOutInTheSocketEndsTheLink(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		read := l.reading(make([]byte, 1))
		require.NoError(t, l.SetWriteDeadline(time.Now().Add(time.Second)))
		err := <-l.writing(request(1))
		assert.ErrorIs(t, err, linkerr.Timeout)
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.True(t, os.IsTimeout(err))
		assertEnded(t, <-read, linkerr.Timeout)
		require.NoError(t, l.SetWriteDeadline(time.Time{}))
		assert.ErrorIs(t, <-l.writing(request(2)), linkerr.Timeout)
		_, err = l.far.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
		assert.Len(t, l.failures, 1)
	})
}

func TestRequestsBehindARenewalAndALongPollUseUpNoDeadline(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.exchange(longPoll())
		time.Sleep(due)
		for size := range 5 {
			require.NoError(t, l.SetWriteDeadline(time.Now().Add(time.Second)))
			require.NoError(t, <-l.writing(records(size)))
		}
		time.Sleep(lifetime)
		l.give(reply(1))
		l.converse()
		for size := range 5 {
			assert.Equal(t, records(size), l.take())
		}
		got := make([]byte, len(reply(1)))
		require.NoError(t, <-l.reading(got))
		assert.Equal(t, reply(1), got)
		assert.Empty(t, l.failures)
	})
}

func TestAHeldRequestThatFitsNoBufferTimesOutWithoutHarm(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.exchange(longPoll())
		require.NoError(t, <-l.writing(records(3<<20)))
		require.NoError(t, l.SetWriteDeadline(time.Now().Add(time.Minute)))
		n, err := l.Write(records(2 << 20))
		assert.Zero(t, n)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		require.NoError(t, l.SetWriteDeadline(time.Time{}))
		written := l.writing(records(2 << 20))
		l.give(reply(1))
		assert.True(t, slices.Equal(records(3<<20), l.take()))
		assert.True(t, slices.Equal(records(2<<20), l.take()))
		require.NoError(t, <-written)
	})
}

func TestAFailedRenewalWaitsForTheReplyThatIsOnItsWay(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.startWith(func(context.Context) (authenticator.Exchange, error) { return nil, errors.New("the vault is down") })
		l.exchange(longPoll())
		time.Sleep(lifetime)
		require.NoError(t, <-l.writing(records(1)))
		time.Sleep(time.Minute)
		l.give(reply(1))
		time.Sleep(time.Minute)
		got, err := io.ReadAll(l)
		assert.Equal(t, reply(1), got)
		assertEnded(t, err, linkerr.CredentialsUnavailable)
		assert.ErrorContains(t, l.Close(), "were not sent")
	})
}

func TestCloseSendsWhatWriteHasAccepted(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.exchange(longPoll())
		time.Sleep(due)
		require.NoError(t, <-l.writing(records(1)))
		read := l.reading(make([]byte, 1))
		synctest.Wait()
		closed := inBackground(l.Close)
		assert.ErrorIs(t, <-read, net.ErrClosed)
		time.Sleep(closeTimeout / 2)
		l.give(frame(make([]byte, 1<<20)))
		l.converse()
		assert.Equal(t, records(1), l.take())
		_, err := l.far.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
		l.far.Close()
		assert.NoError(t, <-closed)
		assert.Empty(t, l.failures)
	})
}

func TestCloseReportsWhatItCouldNotSendInTime(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.exchange(longPoll())
		require.NoError(t, <-l.writing(records(1)))
		began := time.Now()
		assert.ErrorIs(t, l.Close(), linkerr.Timeout)
		assert.Equal(t, closeTimeout, time.Since(began))
		assert.Len(t, l.failures, 1)
	})
}

// The broker here stands for one that answers a long poll after the close, and only then reads the records.
func TestAReplyThatComesAfterCloseResetsNoConnection(t *testing.T) {
	for _, encrypted := range []bool{false, true} {
		near, far := socketPair(t)
		l := open(t, near, far, encrypted, false)
		l.exchange(longPoll())
		require.NoError(t, <-l.writing(records(1)))
		require.NoError(t, l.Close())
		for range 100 {
			l.give(frame(make([]byte, 64<<10))) // After a reset, this fails.
		}
		assert.Equal(t, records(1), l.take())
		_, err := l.far.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
		l.far.Close()
	}
}
