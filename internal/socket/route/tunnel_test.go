package route

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/linkerr"
)

const (
	viaHTTP   = "http://alice:4711%21@proxy:1"
	viaSOCKS5 = "socks5://alice:4711%21@proxy:1"

	socksLoggedIn = "\x05\x02\x01\x00"
	socksOpen     = socksLoggedIn + "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"
)

// scripted is a connection to a fake proxy. All its replies can be read from the start.
type scripted struct {
	net.Conn
	replies *strings.Reader
	sent    bytes.Buffer
}

func (s *scripted) Read(p []byte) (int, error)  { return s.replies.Read(p) }
func (s *scripted) Write(p []byte) (int, error) { return s.sent.Write(p) }
func (*scripted) Close() error                  { return nil }

func tunnel(t *testing.T, via, addr, replies string) (*scripted, *linkerr.Error) {
	r, err := New(NewURL(via), nil)
	require.NoError(t, err)
	conn := &scripted{replies: strings.NewReader(replies)}
	return conn, r.To(addr).Tunnel(context.Background(), conn)
}

func TestTheProxyGetsTheLoginAndTheUnresolvedName(t *testing.T) {
	conn, failure := tunnel(t, viaHTTP, "broker:9093", "HTTP/1.1 200 OK\r\n\r\n")
	require.Nil(t, failure)
	assert.Equal(t, "CONNECT broker:9093 HTTP/1.1\r\nHost: broker:9093\r\nUser-Agent: klink\r\n"+
		"Proxy-Authorization: Basic YWxpY2U6NDcxMSE=\r\n\r\n", conn.sent.String())

	conn, failure = tunnel(t, viaSOCKS5, "broker:258", socksOpen)
	require.Nil(t, failure)
	const want = "\x05\x02\x00\x02" + "\x01\x05alice\x054711!" + "\x05\x01\x00\x03\x06broker\x01\x02"
	assert.Equal(t, want, conn.sent.String())
}

func TestTheBytesAfterAReplyStayInTheConnection(t *testing.T) {
	for reply, via := range map[string]string{
		socksOpen: viaSOCKS5,
		"HTTP/1.0 200 Connection established\r\n\r\n":           viaHTTP,
		"HTTP/1.1 200 OK\nVia: a\n\n":                           viaHTTP,
		"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n":          viaHTTP,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n": viaHTTP,
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 OK\r\n\r\n":  viaHTTP,
	} {
		conn, failure := tunnel(t, via, "broker:9093", reply+" from the broker")
		require.Nil(t, failure, reply)
		rest, _ := io.ReadAll(conn)
		assert.Equal(t, " from the broker", string(rest), reply)
	}
}

func TestEachAnswerOfAProxyHasItsCause(t *testing.T) {
	socks := func(code byte) string { return socksLoggedIn + string([]byte{5, code, 0, 1, 0, 0, 0, 0, 0, 0}) }
	http := func(code string) string { return "HTTP/1.1 " + code + " 4711!\r\nX-Echo: 4711!\r\n\r\n4711!" }
	for _, c := range []struct {
		via, reply string
		cause      linkerr.Cause
		retriable  bool
		says       string
	}{
		{viaSOCKS5, "\x05\x02\x01\x01", linkerr.RouteFailed, false, "check the user name and the password"},
		{viaSOCKS5, "\x05\x02\x05\x01", linkerr.RouteFailed, false, "check the user name and the password"},
		{"socks5://proxy:1", "\x05\xff", linkerr.RouteFailed, false, "wants a login"},
		{viaSOCKS5, socks(1), linkerr.RouteFailed, true, "general failure"},
		{viaSOCKS5, socks(2), linkerr.RouteFailed, false, "not allowed"},
		{viaSOCKS5, socks(3), linkerr.Unreachable, true, "network unreachable"},
		{viaSOCKS5, socks(4), linkerr.Unreachable, true, "host unreachable"},
		{viaSOCKS5, socks(5), linkerr.Refused, true, "the broker is running"},
		{viaSOCKS5, socks(6), linkerr.Unreachable, true, "TTL expired"},
		{viaSOCKS5, socks(7), linkerr.RouteFailed, false, "command not supported"},
		{viaSOCKS5, socks(8), linkerr.RouteFailed, false, "address type not supported"},
		{viaSOCKS5, socks(99), linkerr.RouteFailed, true, "does not list"},
		{viaSOCKS5, http("400"), linkerr.RouteFailed, false, "other than SOCKS5"},
		{viaSOCKS5, "\x05", linkerr.RouteFailed, true, "ended before a whole reply"},
		{viaHTTP, http("407"), linkerr.RouteFailed, false, "check the user name and the password"},
		{viaHTTP, http("401"), linkerr.RouteFailed, false, "check the user name and the password"},
		{"http://proxy:1", http("407"), linkerr.RouteFailed, false, "wants a login"},
		{viaHTTP, http("403"), linkerr.RouteFailed, false, "does not allow"},
		{viaHTTP, http("302"), linkerr.RouteFailed, false, "is a forward proxy"},
		{viaHTTP, http("501"), linkerr.RouteFailed, false, "is a forward proxy"},
		{viaHTTP, http("429"), linkerr.RouteFailed, true, "Too Many Requests"},
		{viaHTTP, http("503"), linkerr.RouteFailed, true, "log has the reason"},
		{viaHTTP, http("502"), linkerr.Unreachable, true, "the broker is running"},
		{viaHTTP, http("504"), linkerr.Unreachable, true, "the broker is running"},
		{viaHTTP, "4711!\r\n", linkerr.RouteFailed, false, "other than HTTP"},
		{viaHTTP, "HTTP/1.1 200 OK\r\n", linkerr.RouteFailed, true, "ended before a whole reply"},
		{
			viaHTTP,
			"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 16<<10) + "\r\n\r\n", linkerr.RouteFailed, false, "16 KiB",
		},
		{viaHTTP, strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 1000), linkerr.RouteFailed, false, "16 KiB"},
	} {
		_, failure := tunnel(t, c.via, "broker:9093", c.reply)
		require.NotNil(t, failure, c.says)
		assert.Equal(t, c.cause, failure.Cause, failure)
		assert.Equal(t, c.retriable, failure.Retriable, failure)
		assert.ErrorContains(t, failure, c.says)
		assert.Contains(t, failure.Hint, "://proxy:1")
		assert.NotContains(t, failure.Error(), secret)
		if c.cause == linkerr.RouteFailed {
			assert.NotContains(t, failure.Hint, "broker")
		}
	}
}

func TestAnInvalidHostNameIsNotSentToTheProxy(t *testing.T) {
	for _, addr := range []string{
		"a\r\nX-Y:1", "a\x00b:1", "a?b:1", "bröker:1", "[fe80::1%a\x1bb]:1", strings.Repeat("a", 256) + ":1",
	} {
		for _, via := range []string{viaHTTP, viaSOCKS5} {
			conn, failure := tunnel(t, via, addr, "")
			assert.ErrorIs(t, failure, linkerr.DNS, "%q", addr)
			assert.Empty(t, conn.sent.String())
		}
	}
}

func FuzzTunnel(f *testing.F) {
	f.Add(viaSOCKS5, "broker:9093", socksOpen)
	f.Add(viaHTTP, "[::1]:9093", "HTTP/1.1 200 OK\r\nVia: a\r\n\r\n")
	f.Fuzz(func(t *testing.T, via, addr, replies string) {
		if via == "" || NewURL(via).Check() != nil {
			return
		}
		conn, _ := tunnel(t, via, addr, replies)
		assert.LessOrEqual(t, len(replies)-conn.replies.Len(), maxHTTPReply)
		if sent := conn.sent.String(); strings.HasPrefix(sent, "CONNECT") {
			assert.LessOrEqual(t, strings.Count(sent, "\n"), 5)
		}
	})
}
