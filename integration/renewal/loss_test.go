//go:build unix

package renewal

import (
	"encoding/binary"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/calls"
)

// longPoll is a fetch from an empty topic, which the broker answers only after the end of the session.
func (s site) longPoll() kmsg.Request {
	topic, err := s.broker.CreateTopic(s.ctx, 1)
	require.NoError(s, err)
	return calls.Partition{Topic: topic.Name}.Fetch(0, lifetime*5/4)
}

// next returns the request for the next record.
func (s *sequence) next() kmsg.Request {
	s.produced++
	return s.partition.Produce(strconv.AppendInt(nil, s.produced-1, 10), s.acks, testTimeout)
}

// requireStored reads until every record has come. A lost one ends the test at its timeout.
func (s *sequence) requireStored() {
	for s.consumed < s.produced {
		s.fetch()
		require.NoError(s, s.ask(consumer))
	}
}

func recordsBehindALongPollAreStored(s site) {
	c := s.newClient(s.load())
	records := c.newSequence(acksNone)
	c.send(producer, s.longPoll(), func(kmsg.Response) {})
	for range 5 {
		c.send(producer, records.next(), nil)
	}
	require.NoError(s, c.ask(producer))
	records.requireStored()
}

func (s site) dial(cfg klink.Config) net.Conn {
	dialer, err := klink.NewDialer(cfg)
	require.NoError(s, err)
	conn, err := dialer.DialContext(s.ctx, "tcp", cfg.Brokers[0])
	require.NoError(s, err)
	s.Cleanup(func() { conn.Close() })
	return conn
}

func (s site) writeTo(conn net.Conn, request kmsg.Request) {
	require.NoError(s, conn.SetWriteDeadline(time.Now().Add(time.Second)))
	_, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1))
	require.NoError(s, err)
}

func aWriteDeadlineOutlastsALongPoll(s site) {
	records, poll := s.newClient(s.load()).newSequence(acksNone), s.longPoll()
	conn := s.dial(s.load())
	s.writeTo(conn, poll)
	for range 5 {
		s.writeTo(conn, records.next())
	}
	var size uint32
	require.NoError(s, binary.Read(conn, binary.BigEndian, &size))
	_, err := io.CopyN(io.Discard, conn, int64(size))
	require.NoError(s, err, "the reply to the fetch")
	records.requireStored()
}

func recordsBehindALongPollOutliveClose(s site) {
	records, poll, cfg := s.newClient(s.load()).newSequence(acksNone), s.longPoll(), s.load()
	cfg.CloseTimeout = testTimeout
	conn := s.dial(cfg)
	s.writeTo(conn, poll)
	s.writeTo(conn, records.next())
	assert.NoError(s, conn.Close())
	records.requireStored()
}

// A TLS 1.3 broker sends a session ticket, which a link that never reads leaves in its socket.
func closeLosesNoRecord(s site) {
	const count = 300
	cfg := klink.Config{Brokers: []string{s.broker.Addr(string(broker.ProtocolSSL))}, TLS: s.broker.MutualTLS()}
	records := s.newClient(s.load()).newSequence(acksNone)
	conn := s.dial(cfg)
	for range count {
		s.writeTo(conn, records.next())
	}
	require.NoError(s, conn.Close())
	records.requireStored()

	for _, closeLink := range []func(*client) error{
		func(*client) error { return nil },
		func(c *client) error { return c.sel.CloseLink(producer) },
		func(c *client) error { return c.sel.CloseAfterFlush(producer) },
	} {
		cfg.MaxQueuedSends = count
		c := s.newClient(cfg)
		for range count {
			c.send(producer, records.next(), nil)
		}
		require.NoError(s, c.sel.Mute(producer))
		for c.info(producer).QueuedSends > 0 {
			c.poll(testTimeout)
		}
		require.NoError(s, closeLink(c))
		require.NoError(s, c.sel.Close())
		records.requireStored()
	}
}
