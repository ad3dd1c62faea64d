//go:build unix || windows

package socket

// Meter reads and writes a [Conn], and counts the bytes that pass.
//
// It keeps a copy of the Conn's descriptor, which saves a cache miss on each call when there are many links.
type Meter struct {
	Received, Sent int64
	// MaxRead, unless zero, is the most that one Read takes.
	MaxRead int32
	fd      handle
	// simulated is nil unless the Conn is not a socket of the system.
	simulated Conn
}

// NewMeter returns a meter over c. It must not be used after c is closed.
func NewMeter(c Conn) Meter {
	if own, ok := c.(*conn); ok {
		return Meter{fd: own.fd}
	}
	return Meter{simulated: c}
}

func (m *Meter) Read(p []byte) (n int, err error) {
	if m.MaxRead > 0 {
		p = p[:min(len(p), int(m.MaxRead))]
	}
	if m.simulated != nil {
		n, err = m.simulated.Read(p)
	} else if n, err = read(m.fd, p); err != nil || n == 0 {
		return 0, readError(m.fd, err)
	}
	m.Received += int64(n)
	return n, err
}

func (m *Meter) Write(p []byte) (n int, err error) {
	if m.simulated != nil {
		n, err = m.simulated.Write(p)
	} else if n, err = write(m.fd, p); err != nil {
		return 0, explain(m.fd, ioError("write", err))
	}
	m.Sent += int64(n)
	return n, err
}
