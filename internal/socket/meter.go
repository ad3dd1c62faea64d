//go:build unix || windows

package socket

// smallRead is the most that one read takes under [Meter.SmallReads].
const smallRead = 4 << 10

// Meter reads and writes a [Conn], and counts the bytes that pass.
//
// It keeps a copy of the Conn's descriptor, which saves a cache miss on each call when there are many links.
type Meter struct {
	Received, Sent int64
	// SmallReads makes Read take little at a time, so that the layers above buffer little.
	SmallReads bool
	descriptor descriptor
	// simulated is set instead of descriptor if the Conn is not a socket of the system, as in the simulator.
	simulated Conn
}

// NewMeter returns a meter over c. It must not be used after c is closed.
func NewMeter(c Conn) Meter {
	if own, ok := c.(*conn); ok {
		return Meter{descriptor: own.descriptor}
	}
	return Meter{simulated: c}
}

func (m *Meter) Read(p []byte) (n int, err error) {
	if m.SmallReads {
		p = p[:min(len(p), smallRead)]
	}
	if m.simulated != nil {
		n, err = m.simulated.Read(p)
	} else {
		n, err = m.descriptor.Read(p)
	}
	m.Received += int64(n)
	return n, err
}

func (m *Meter) Write(p []byte) (n int, err error) {
	if m.simulated != nil {
		n, err = m.simulated.Write(p)
	} else {
		n, err = m.descriptor.Write(p)
	}
	m.Sent += int64(n)
	return n, err
}
