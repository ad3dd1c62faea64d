package relay

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
)

// Broker is all that a relay needs to reach the broker over TLS.
type Broker struct {
	Addr string
	CA   []byte
}

// Dial returns a link whose handshake is done.
func (b Broker) Dial() (net.Conn, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(b.CA)
	return tls.Dial("tcp", b.Addr, &tls.Config{RootCAs: roots, DynamicRecordSizingDisabled: true})
}

// StartBlind starts a relay that parses nothing: it runs two goroutines of io.Copy for each link. It runs until the
// process ends.
func StartBlind(broker Broker) (addr string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if upstream, err := broker.Dial(); err == nil {
					go copyAndClose(upstream, client)
					copyAndClose(client, upstream)
				}
			}()
		}
	}()
	return listener.Addr().String(), nil
}

func copyAndClose(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(to, from) // The client sees any failure as a close.
}
