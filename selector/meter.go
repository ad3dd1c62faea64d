package selector

import "github.com/klink/klink/internal/socket"

// smallRead is the most that one read takes from a socket while layers hold too much memory.
const smallRead = 4 << 10

// meter is the socket as a link's layers see it. It counts the bytes that pass.
type meter struct {
	socket.Conn
	received, sent int64
	smallReads     bool
}

func (m *meter) Read(p []byte) (int, error) {
	if m.smallReads {
		p = p[:min(len(p), smallRead)]
	}
	n, err := m.Conn.Read(p)
	m.received += int64(n)
	return n, err
}

func (m *meter) Write(p []byte) (int, error) {
	n, err := m.Conn.Write(p)
	m.sent += int64(n)
	return n, err
}
