package ssl_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/ssl"
)

const handshake, applicationData, keyUpdate = 22, 23, 24

// updater writes TLS 1.3 records for a peer, from its logged secret: crypto/tls never starts a key update.
type updater struct {
	t          *testing.T
	below      *tap
	secret, iv []byte
	gcm        cipher.AEAD
	sequence   uint64
}

// newUpdater returns a server's link that has had no record since its handshake.
func newUpdater(t *testing.T) (*updater, *link) {
	r := newRig(t, asServer, tls.VersionTLS13)
	var log strings.Builder
	r.client.KeyLogWriter = &log
	u := &updater{t: t, below: r.tap()}
	l, peer, joined := r.corked()
	require.NoError(t, joined.flush())
	l.awaitReady()
	if peer.ConnectionState().CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
		t.Skip("without AES hardware, crypto/tls chooses a cipher that the standard library does not export")
	}
	logged := strings.Fields(log.String())
	secret, err := hex.DecodeString(logged[slices.Index(logged, "CLIENT_TRAFFIC_SECRET_0")+2])
	require.NoError(t, err)
	u.rekey(secret)
	return u, l
}

// expand is HKDF-Expand-Label of RFC 8446, section 7.1.
func (u *updater) expand(label string, size byte) []byte {
	label = "tls13 " + label
	key, err := hkdf.Expand(sha256.New, u.secret, string([]byte{0, size, byte(len(label))})+label+"\x00", int(size))
	require.NoError(u.t, err)
	return key
}

func (u *updater) rekey(secret []byte) {
	u.secret, u.sequence = secret, 0
	block, err := aes.NewCipher(u.expand("key", 16))
	require.NoError(u.t, err)
	u.gcm, err = cipher.NewGCM(block)
	require.NoError(u.t, err)
	u.iv = u.expand("iv", 12)
}

// send puts one short record in the link's input.
func (u *updater) send(contentType byte, content ...byte) {
	nonce := binary.BigEndian.AppendUint64(make([]byte, 4), u.sequence)
	subtle.XORBytes(nonce, nonce, u.iv)
	u.sequence++
	header := []byte{applicationData, 3, 3, 0, byte(len(content) + 1 + u.gcm.Overhead())}
	u.below.input = u.gcm.Seal(append(u.below.input, header...), nonce, append(content, contentType), header)
}

func TestRecordsWithoutDataDoNotStallTheLoop(t *testing.T) {
	leaktest.Check(t)
	peer, l := newUpdater(t)
	// An overlong key update, at one byte a record.
	const length = 0x8000
	peer.send(handshake, keyUpdate, 0, length>>8, 0)
	for range length {
		peer.send(handshake, 0)
	}
	peer.below.wake()

	_, err := l.sel.Poll(t.Context(), 0)
	require.NoError(t, err)
	require.NotEmpty(t, peer.below.input, "one poll read it all")
	_ = l.endsWith(dropped(linkerr.Protocol))
}

func TestPeerThatAsksForKeyUpdatesAndReadsNoneIsCutOff(t *testing.T) {
	leaktest.Check(t)
	peer, l := newUpdater(t)
	const replySize, replyRequested = 27, 1
	for i := range ssl.BacklogLimit/replySize + 1 {
		peer.send(handshake, keyUpdate, 0, 0, 1, replyRequested)
		peer.rekey(peer.expand("traffic upd", sha256.Size))
		if i%10 == 0 {
			peer.send(applicationData, frame("")...) // crypto/tls refuses a long run without data.
		}
	}
	peer.below.writeErr = transport.ErrWouldBlock
	peer.below.wake()
	assert.ErrorContains(t, l.endsWith(verdict{stage: linkerr.StageData, cause: linkerr.Protocol}), "key updates")
}
