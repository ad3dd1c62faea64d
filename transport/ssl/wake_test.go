package ssl_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/ssl"
)

func TestAHandshakeThatIsClosedWakesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const links = 20 // A wake that is left to chance must show.
		client, wakes := ssl.Client(ssl.Config{}), make(chan struct{}, 2*links)
		link := transport.Link{Wake: func() { wakes <- struct{}{} }}
		for range links {
			c := channel.New("broker:9093", channel.Connecting, time.Now())
			c.Attach(channel.Stack(plaintext.New, client), deafSocket{}, link, time.Now())
			for range 2 { // One visit starts the handshake, and the next sends its hello.
				c.Prepare(time.Now())
				require.Nil(t, c.Err())
				synctest.Wait()
			}
			<-wakes
			require.NoError(t, c.Close(time.Now()))
			synctest.Wait()
			require.Empty(t, wakes)
		}
	})
}

type deafSocket struct{}

func (deafSocket) Read([]byte) (int, error)    { return 0, transport.ErrWouldBlock }
func (deafSocket) Write(p []byte) (int, error) { return len(p), nil }
