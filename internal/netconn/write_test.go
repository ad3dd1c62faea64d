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

func TestWritesBehindARenewalAndALongPollDoNotTimeOut(t *testing.T) {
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
		l.startWith(func(context.Context) (authenticator.Exchange, error) {
			return nil, errors.New("the vault is down")
		})
		l.exchange(longPoll())
		time.Sleep(lifetime)
		require.NoError(t, <-l.writing(records(1)))
		time.Sleep(time.Minute)
		l.give(reply(1))
		time.Sleep(time.Minute)
		got, err := io.ReadAll(l)
		assert.Equal(t, reply(1), got)
		assertEnded(t, err, linkerr.CredentialsUnavailable)
		assert.ErrorContains(t, err, "have not been sent")
		assert.ErrorContains(t, <-l.failures, "have not been sent")
		assert.ErrorContains(t, l.Close(), "have not been sent")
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

func TestCloseDoesNotBlockACallerThatHasGivenUpOnTheBroker(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.exchange(longPoll())
		require.NoError(t, <-l.writing(records(1)))
		require.NoError(t, l.SetReadDeadline(longAgo))
		require.ErrorIs(t, <-l.reading(make([]byte, 1)), os.ErrDeadlineExceeded)
		began := time.Now()
		assert.NoError(t, l.Close())
		assert.Equal(t, time.Second, time.Since(began))
		assert.ErrorContains(t, <-l.failures, "have not been sent")
	})
}

// The broker's one unread message stands for a session ticket.
func TestRecordsBeforeAWriteThatIsCutShortStillArrive(t *testing.T) {
	for name, cut := range map[string]func(*link){
		"by Close":      func(l *link) { assert.NoError(t, l.Close()) },
		"by a deadline": func(l *link) { assert.NoError(t, l.SetWriteDeadline(longAgo)) },
	} {
		near, far := socketPair(t)
		l := open(t, near, far, true, false)
		l.give(reply(0))
		const count = 8
		for range count {
			require.NoError(t, <-l.writing(records(16<<10)), name)
		}
		written := l.writing(records(64 << 20))
		require.Eventually(t, func() bool { return l.recorder.Stats().BytesSent > 256<<10 }, time.Minute,
			time.Millisecond)
		cut(l)
		require.Error(t, <-written, name)
		l.Close()
		for range count {
			assert.True(t, slices.Equal(records(16<<10), l.take()), name)
		}
		_, err := io.Copy(io.Discard, far)
		assert.NoError(t, err, "%s: a reset", name)
		far.Close()
	}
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
