package netconn_test

import (
	"flag"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

// TestMain leaves out the two cases of nettest that write on after a write has timed out, which could only
// follow half a frame with another. There is no other way to choose its cases.
func TestMain(m *testing.M) {
	flag.Parse()
	skip := flag.Lookup("test.skip").Value
	const skipped = "TestItIsANetConn/./^(FutureTimeout|ConcurrentMethods)$"
	if err := skip.Set(strings.TrimSuffix(skipped+"|"+skip.String(), "|")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func socketPair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err = net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	far, err = listener.Accept()
	require.NoError(t, err)
	return near, far
}

func TestItIsANetConn(t *testing.T) {
	leaktest.Check(t)
	for name, has := range map[string]struct{ tls, sasl bool }{
		"PLAINTEXT": {}, "SSL": {tls: true}, "SASL_PLAINTEXT": {sasl: true}, "SASL_SSL": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
				near, far := socketPair(t)
				l := open(t, near, far, has.tls, has.sasl)
				// A peer whose first bytes are nettest's text would be refused as not Kafka.
				l.give(reply(0))
				err := <-l.reading(reply(0))
				return l.Conn, l.far, func() { far.Close(); l.Close() }, err
			})
		})
	}
}

func TestAPlainCloseIsEOFAndNoFailure(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		go l.far.Close()
		_, err := l.Read(make([]byte, 1))
		assert.Same(t, io.EOF, err)
		assert.Empty(t, l.failures)
	})
}

func TestAnIdleCloseAfterTheSessionsEndIsEOFToo(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		time.Sleep(lifetime)
		go l.far.Close()
		assert.Same(t, io.EOF, <-l.reading(make([]byte, 1)))
		assert.Empty(t, l.failures)
	})
}

func TestACloseInPlaceOfALateReplyIsExplained(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.exchange(longPoll())
		time.Sleep(lifetime)
		go l.far.Close()
		assertEnded(t, <-l.reading(make([]byte, 1)), linkerr.SessionExpired)
	})
}

func TestADeadlineThatHadPassedLeavesTheLinkAndItsRenewalUnharmed(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		require.NoError(t, l.SetWriteDeadline(longAgo))
		require.ErrorIs(t, <-l.beginRenewal(), os.ErrDeadlineExceeded)
		require.NoError(t, l.SetWriteDeadline(time.Time{}))
		l.endRenewal(l.writing(request(1)))
	})
}

func TestAnotherProtocolIsNamedHoweverItsFirstBytesArrive(t *testing.T) {
	leaktest.Check(t)
	for first, want := range map[string]linkerr.Cause{
		"\x15\x03\x03\x00": linkerr.PeerSpeaksTLS,
		"HTTP":             linkerr.PeerNotKafka,
		"\xff\xfd\x18\xff": linkerr.PeerNotKafka,
	} {
		for size := 1; size <= len(first); size++ {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				l := open(t, near, far, false, false)
				defer l.Close()
				read := l.reading(make([]byte, len(first)))
				l.give([]byte(first[:size]))
				if size < len(first) {
					l.give([]byte(first[size:]))
				}
				assert.ErrorIs(t, <-read, want)
			})
		}
	}
}

func TestCloseSendsCloseNotify(t *testing.T) {
	leaktest.Check(t)
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		l := open(t, near, far, true, false)
		closed := inBackground(l.Close)
		record, err := io.ReadAll(far)
		require.NoError(t, err)
		const alertRecord = 5 + 2 + 1 + 16 // header, alert, inner type and tag
		assert.Len(t, record, alertRecord)
		assert.NoError(t, <-closed)
	})
}
