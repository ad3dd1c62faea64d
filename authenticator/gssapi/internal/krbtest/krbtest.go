// Package krbtest makes Kerberos files and a fake KDC for unit tests.
package krbtest

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/cryptobyte"

	"github.com/klink/klink/authenticator/gssapi/internal/store"
)

// Realm is the realm of [Krb5Conf].
const Realm = "A.TEST"

// Secret is the value of [Key].
const Secret = "hunter2-hunter2-hunter2-hunter2-"

// Key is in every ticket and keytab.
var Key = types.EncryptionKey{KeyType: etypeID.AES256_CTS_HMAC_SHA1_96, KeyValue: []byte(Secret)}

// Write returns the path of a new file.
func Write(tb testing.TB, content []byte) string {
	path := filepath.Join(tb.TempDir(), "file")
	require.NoError(tb, os.WriteFile(path, content, 0o600))
	return path
}

// Krb5Conf returns the path of a krb5.conf that names these KDCs and no other.
func Krb5Conf(tb testing.TB, kdcs string) string {
	return Write(tb, []byte("[libdefaults]\ndefault_realm = "+Realm+"\ndns_lookup_kdc = false\n"+
		"[realms]\n"+Realm+" = {\nkdc = "+kdcs+"\n}"))
}

// Ticket returns a ticket of alice for server.
func Ticket(tb testing.TB, server string, life time.Duration) store.Ticket {
	ticket := store.Ticket{
		Client: store.ParsePrincipal("alice@" + Realm), Server: store.ParsePrincipal(server + "@" + Realm),
		SessionKey: Key, End: time.Unix(time.Now().Add(life).Unix(), 0),
	}
	var err error
	wire := messages.Ticket{TktVNO: 5, Realm: Realm, SName: types.NewPrincipalName(1, server)}
	ticket.Encoded, err = wire.Marshal()
	require.NoError(tb, err)
	return ticket
}

// Keytab returns a keytab with an entry for each name. The key versions count up from 255, so that they overflow the
// 8-bit version field.
func Keytab(names ...string) []byte {
	file := cryptobyte.NewBuilder([]byte{5, 2})
	for i, name := range names {
		file.AddUint32LengthPrefixed(func(b *cryptobyte.Builder) {
			owner := store.ParsePrincipal(name)
			b.AddUint16(uint16(len(owner.Name)))
			for _, part := range append([]string{owner.Realm}, owner.Name...) {
				b.AddUint16(uint16(len(part)))
				b.AddBytes([]byte(part))
			}
			b.AddUint64(0)
			b.AddBytes([]byte{byte(255 + i), 0, byte(Key.KeyType), 0, byte(len(Secret))})
			b.AddBytes(Key.KeyValue)
			b.AddUint32(uint32(255 + i))
		})
	}
	return file.BytesOrPanic()
}

// Cache returns a ticket cache that belongs to the first ticket's client.
func Cache(tickets ...store.Ticket) []byte {
	b := cryptobyte.NewBuilder([]byte{5, 4, 0, 0})
	counted := func(data []byte) { b.AddUint32(uint32(len(data))); b.AddBytes(data) }
	principal := func(p store.Principal) {
		b.AddUint32(1)
		b.AddUint32(uint32(len(p.Name)))
		for _, part := range append([]string{p.Realm}, p.Name...) {
			counted([]byte(part))
		}
	}
	principal(tickets[0].Client)
	for _, ticket := range tickets {
		principal(ticket.Client)
		principal(ticket.Server)
		b.AddUint16(uint16(ticket.SessionKey.KeyType))
		counted(ticket.SessionKey.KeyValue)
		b.AddUint64(0)
		b.AddUint32(uint32(ticket.End.Unix()))
		b.AddBytes(make([]byte, 17))
		counted(ticket.Encoded)
		counted(nil)
	}
	return b.BytesOrPanic()
}

// Answer gives the reply to a request, or nil to stay silent over TCP.
type Answer func(request []byte) []byte

// Refusing answers with a KDC's error message.
func Refusing(tb testing.TB, code int32) Answer {
	refusal := messages.NewKRBError(types.NewPrincipalName(1, "krbtgt"), Realm, code, "")
	encoded, err := refusal.Marshal()
	require.NoError(tb, err)
	return func([]byte) []byte { return encoded }
}

// KDC starts a KDC that answers over TCP. Over UDP it replies that the service is unavailable.
func KDC(tb testing.TB, answer Answer) (addr string) {
	return Serve(tb, answer, Refusing(tb, errorcode.KDC_ERR_SVC_UNAVAILABLE))
}

// Serve answers over TCP and UDP, on one loopback port, until the test ends.
func Serve(tb testing.TB, answer, answerDatagram Answer) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	socket, err := net.ListenPacket("udp", listener.Addr().String())
	require.NoError(tb, err)
	var serving sync.WaitGroup
	tb.Cleanup(func() { listener.Close(); socket.Close(); serving.Wait() })
	serving.Go(func() {
		request := make([]byte, 4096)
		for n, from, err := socket.ReadFrom(request); err == nil; n, from, err = socket.ReadFrom(request) {
			_, _ = socket.WriteTo(answerDatagram(request[:n]), from)
		}
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var size uint32
			_ = binary.Read(conn, binary.BigEndian, &size)
			request, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
			if reply := answer(request); reply != nil {
				_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
			}
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	})
	return listener.Addr().String()
}
