package klinkprom_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/observe"
)

func TestASelectorAndADialerShareARegistry(t *testing.T) {
	echo := func(_ context.Context, request klinktest.Request) ([]byte, error) { return request.Payload[4:8], nil }
	server, err := klinktest.Start(klinktest.Options{RequireClientCert: true, FailureDelay: -1, Handler: echo})
	require.NoError(t, err)
	defer server.Close()
	config := server.Config()
	config.SASL = plain.New(server.Credentials())
	dialer, err := klink.NewDialer(config)
	require.NoError(t, err)
	certificateEnd := config.TLS.Certificates[0].Leaf.NotAfter
	config.SASL = plain.New("alice", "wrong")
	sel, err := klink.NewSelector(config)
	require.NoError(t, err)
	defer sel.Close()
	plaintext, err := klink.NewDialer(klink.Config{})
	require.NoError(t, err)
	registry := register(t, map[string]func() observe.Stats{"d": dialer.Stats, "s": sel.Stats, "p": plaintext.Stats})

	conn, err := dialer.Dial("tcp", server.Addr())
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "\x00\x00\x00\x0a\x00\x00\x00\x03\x00\x00\x00\x01\x00\x00")
	require.NoError(t, err)
	_, err = io.ReadFull(conn, make([]byte, 8))
	require.NoError(t, err)
	require.NoError(t, sel.Connect("1", server.Addr()))
	for len(sel.LinkStats()) > 0 {
		_, err := sel.Poll(t.Context(), time.Second)
		require.NoError(t, err)
	}

	series := scrape(t, registry)
	assert.Subset(t, series, map[string]float64{
		"ready_links d": 1, "logins_total d": 1, "sent_bytes_total d": 14, "received_frames_total d": 1,
		"tls_links d " + dialer.LinkStats()[0].Cipher.Suite + " TLS 1.3": 1, "link_failures_total bad-credentials d": 0,
		"ready_links s": 0, "failed_logins_total s": 1, "link_failures_total bad-credentials s": 1,
		"certificate_expiry_timestamp_seconds s": float64(certificateEnd.Unix()),
	})
	assert.Positive(t, series["polls_total s"])
	assert.NotContains(t, series, "polls_total d")
	assert.NotContains(t, series, "certificate_expiry_timestamp_seconds p")
}
