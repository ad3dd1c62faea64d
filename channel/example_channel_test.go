package channel_test

import (
	"bytes"
	"fmt"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
)

// Nothing flows until Prepare has made the channel ready. A buffer stands in for the socket here.
func ExampleChannel() {
	var socket bytes.Buffer
	c := channel.New("broker:9092", channel.Connecting, time.Now())
	c.Attach(channel.Stack(plaintext.New), &socket, transport.Link{}, time.Now())
	frame := []byte("\x00\x00\x00\x02hi")

	_, err := c.Write(frame)
	fmt.Println(c.State(), err)

	c.Prepare(time.Now())
	n, err := c.Write(frame)
	fmt.Println(c.State(), n, err)

	err = c.Close(time.Now())
	fmt.Println(c.State(), err)
	// Output:
	// preparing transport: would block
	// ready 6 <nil>
	// closed <nil>
}
