package config_test

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

const (
	servePlain = "security.protocol=SASL_PLAINTEXT\nsasl.enabled.mechanisms=PLAIN\n"
	aliceUser  = jaasLine + `user_alice="` + secret + "\";\n"
)

// listener is a server from a settings file, whose clients run on the same selector.
type listener struct {
	klink.ServerConfig
	t     *testing.T
	dir   string
	addr  string
	sel   *selector.Selector
	links int
}

// outcome is the server's view of a link that became ready, or why it ended.
type outcome struct {
	peer transport.Peer
	err  *linkerr.Error
}

func listen(t *testing.T, text string, options ...config.Option) *listener {
	t.Helper()
	l := &listener{t: t, dir: tempDir(t)}
	var err error
	l.ServerConfig, err = config.LoadServer(l.rewrite(text), options...)
	require.NoError(t, err)
	require.NotContains(t, strings.Join(l.Warnings, "\n"), secret)
	l.sel, err = klink.NewServerSelector(l.ServerConfig)
	require.NoError(t, err)
	t.Cleanup(func() { l.sel.Close() })
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l.addr = socket.Addr().String()
	require.NoError(t, l.sel.Listen("server", socket))
	return l
}

func (l *listener) rewrite(text string) string { return writeIn(l.t, l.dir, "server.properties", text) }

// connect opens a link with a client's settings, and leaves it open.
func (l *listener) connect(settings string, options ...config.Option) outcome {
	l.t.Helper()
	return l.connectWith(read(l.t, settings, options...))
}

func (l *listener) connectWith(client klink.Config) outcome {
	l.t.Helper()
	builder, err := client.Builder()
	require.NoError(l.t, err)
	l.links++
	require.NoError(l.t, l.sel.Connect(strconv.Itoa(l.links), l.addr, selector.WithBuilder(builder)))
	return l.await(fmt.Sprint("server/", l.links), true)
}

// await polls until the link ends, or until it is ready if that is asked for.
func (l *listener) await(id string, ready bool) outcome {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	for {
		got, err := l.sel.Poll(ctx, time.Minute)
		require.NoError(l.t, err)
		for _, ended := range got.Disconnected {
			if ended.ID == id {
				require.NotContains(l.t, ended.Err.Error(), secret)
				return outcome{err: ended.Err}
			}
		}
		for _, event := range got.Ready {
			if ready && event.ID == id {
				info, _ := l.sel.Info(id)
				return outcome{peer: info.Peer}
			}
		}
	}
}

func (l *listener) logIn(mechanism, user, password string) outcome {
	l.t.Helper()
	return l.connect("security.protocol=SASL_PLAINTEXT\n" + loginAs(mechanism, user, password))
}

func loginAs(mechanism, user, password string) string {
	return "sasl.mechanism=" + mechanism + "\nsasl.username=" + user + "\nsasl.password=" + password + "\n"
}

func (o outcome) is(t *testing.T, principal string) {
	t.Helper()
	require.Nil(t, o.err)
	require.Equal(t, principal, o.peer.Principal)
}

func (o outcome) fails(t *testing.T, cause linkerr.Cause) string {
	t.Helper()
	require.NotNil(t, o.err, "the server took %q", o.peer.Principal)
	require.Equal(t, cause, o.err.Cause, o.err.Error())
	return o.err.Error()
}

// serverRefusal returns the message of a load that must fail.
func serverRefusal(t *testing.T, text string, options ...config.Option) string {
	t.Helper()
	_, err := config.LoadServer(write(t, text), options...)
	var failure *linkerr.Error
	require.ErrorAs(t, err, &failure, text)
	require.Equal(t, linkerr.Config, failure.Cause)
	require.NotContains(t, err.Error(), secret)
	return err.Error()
}

func serverIdentity(t *testing.T, ca tlstest.CA) string {
	encoded, err := certs.EncodePEM(ca.Identity(certs.Leaf{CommonName: "proxy", Hosts: []string{"127.0.0.1"}})[0])
	require.NoError(t, err)
	return string(encoded)
}

func keyStoreLine(t *testing.T, pem string) string {
	return "ssl.keystore.location=" + write(t, pem) + "\n"
}

func trustLine(t *testing.T, ca tlstest.CA) string {
	return "ssl.truststore.location=" + write(t, string(ca.PEM())) + "\n"
}
