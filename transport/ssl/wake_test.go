package ssl_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/ssl"
)

func TestAHandshakeThatIsClosedWakesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const links = 20 // A wake that is left to chance must show.
		client, wakes := ssl.Client(ssl.Config{}), make(chan struct{}, 2*links)
		link := transport.Link{Addr: "broker:9093", Wake: func() { wakes <- struct{}{} }}
		for range links {
			layer := client(plaintext.New(deafSocket{}, link), link)
			for range 2 { // One visit starts the handshake, and the next sends its hello.
				_, err := layer.Prepare(time.Now())
				require.NoError(t, err)
				synctest.Wait()
			}
			<-wakes
			require.NoError(t, layer.Close())
			synctest.Wait()
			require.Empty(t, wakes)
		}
	})
}

type deafSocket struct{}

func (deafSocket) Read([]byte) (int, error)    { return 0, transport.ErrWouldBlock }
func (deafSocket) Write(p []byte) (int, error) { return len(p), nil }
