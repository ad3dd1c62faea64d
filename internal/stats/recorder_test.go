package stats

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/transport"
)

func admit(t *Recorder, name string) *Link {
	l := t.Open("id", "addr", false, time.Now())
	l.Ready(transport.Peer{SASL: &transport.Login{SoftwareName: name, SoftwareVersion: "1"}}, time.Now())
	return l
}

func TestPeersCannotGrowTheGauges(t *testing.T) {
	counts := New(observe.Trace{}, nil, nil)
	links := []*Link{admit(counts, strings.Repeat("x", maxSoftwareLength))}
	assert.Equal(t, map[observe.Software]int{{Name: "other"}: 1}, counts.Stats().Clients)
	for i := range 1000 {
		links = append(links, admit(counts, strconv.Itoa(i%500)))
	}
	clients := counts.Stats().Clients
	assert.Len(t, clients, maxClients)
	assert.Equal(t, 2, clients[observe.Software{Name: "0", Version: "1"}])
	assert.Equal(t, len(links)-2*(maxClients-1), clients[observe.Software{Name: "other"}])
	assert.Equal(t, observe.Software{Name: "499", Version: "1"}, counts.LinkStats()[1000].Client)

	for _, l := range links {
		l.Closed(nil, time.Now())
	}
	assert.Empty(t, counts.Stats().Clients)
	assert.Empty(t, counts.LinkStats())
}

// verbatim is a handler that escapes nothing.
type verbatim struct {
	slog.Handler
	words *[]string
}

func (verbatim) Enabled(context.Context, slog.Level) bool { return true }

func (v verbatim) Handle(_ context.Context, record slog.Record) error {
	*v.words = append(*v.words, record.Message)
	for attr := range record.Attrs {
		*v.words = append(*v.words, attr.String())
	}
	return nil
}

func TestAPeersTextIsEscaped(t *testing.T) {
	const hostile, escaped = "a\n\x1b[2J\xff", `a\n\x1b[2J\ufffd`
	var words []string
	counts := New(observe.Trace{}, slog.New(verbatim{words: &words}), nil)
	l := counts.OpenStream(hostile, hostile, time.Now())
	l.Ready(transport.Peer{Warnings: []string{hostile},
		SASL: &transport.Login{SoftwareName: hostile, SoftwareVersion: hostile}}, time.Now())
	assert.Equal(t, map[observe.Software]int{{Name: escaped, Version: escaped}: 1}, counts.Stats().Clients)
	l.Closed(linkerr.New(linkerr.Protocol, errors.New(hostile)), time.Now())
	counts.ListenerPaused(hostile, errors.New(hostile))

	assert.Subset(t, words, []string{"link=" + escaped, "addr=" + escaped, "warning=" + escaped, "listener=" + escaped})
	assert.Regexp(t, `^[ -~µ]*$`, strings.Join(words, " "))
}

func TestAStreamCountsTheSameInAnyPieces(t *testing.T) {
	var stream []byte
	for _, size := range []int{0, 1, 30, 0, 12} {
		stream = append(binary.BigEndian.AppendUint32(stream, uint32(size)), make([]byte, size)...)
	}
	stream = append(stream, 0, 0, 0, 99, 'a')
	want := observe.Traffic{FramesSent: 5, FramesReceived: 5, BytesSent: 68, BytesReceived: 68, LargestSent: 34}
	for size := 1; size <= len(stream); size++ {
		counts := New(observe.Trace{}, nil, nil)
		l := counts.OpenStream("id", "addr", time.Now())
		for piece := range slices.Chunk(stream, size) {
			l.Wrote(piece)
			l.Read(piece)
		}
		assert.Equal(t, want, counts.Stats().Traffic, size)
		assert.Equal(t, want, counts.LinkStats()[0].Traffic, size)
	}
}

func TestCountingTrafficAllocatesNothingAndStreamsTakeNoLock(t *testing.T) {
	counts := New(observe.Trace{}, nil, nil)
	l, frame := counts.OpenStream("id", "addr", time.Now()), []byte("\x00\x00\x00\x01a")
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		counts.update(func(*observe.Stats) {
			move := Frames{Link: l.Link}
			move.Sent(frame)
			move.Received(frame)
			l.Wrote(frame)
			l.Read(frame)
		})
	}))
}

func TestRenewalTimesAddUp(t *testing.T) {
	counts := New(observe.Trace{}, nil, nil)
	l := admit(counts, "")
	l.Renewed(3, nil)
	l.Renewed(100, errors.New("refused"))
	l.Renewed(2, nil)
	stats := counts.Stats()
	assert.Equal(t, [2]time.Duration{5, 3}, [2]time.Duration{stats.RenewalTime, stats.LongestRenewal})
}

func TestAClustersMetadataCannotGrowTheCountsByBroker(t *testing.T) {
	counts, now := New(observe.Trace{}, nil, nil), time.Now()
	state := &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{NotAfter: now}}}}
	for i := range 2 * maxBrokers {
		l := counts.Open("id", strconv.Itoa(i), true, now)
		l.Ready(transport.Peer{TLS: state}, now)
		l.Closed(linkerr.New(linkerr.Timeout, nil), now)
	}
	failures := counts.Stats().BrokerFailures
	assert.Len(t, failures, maxBrokers+1)
	assert.EqualValues(t, maxBrokers, failures["other"])
	assert.Len(t, counts.certificates, maxBrokers)
	assert.Zero(t, counts.certificates.first(now.Add(2*certificateRetention)), "brokers that are gone")
}
