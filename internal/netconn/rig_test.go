package netconn_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/netconn"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

const (
	lifetime = time.Hour
	// due is past any renewal point, and before the end of the session.
	due = lifetime * 9 / 10

	closeTimeout = 10 * time.Second
)

var longAgo = time.Unix(1, 0)

// link is a client's connection, and a broker's end that the test plays.
type link struct {
	*netconn.Conn
	t        *testing.T
	far      net.Conn
	session  *saslsession.Server
	failures chan *linkerr.Error
	recorder *stats.Recorder
	// start, once set, replaces the mechanism's.
	start atomic.Pointer[func(context.Context) (authenticator.Exchange, error)]
}

func (*link) Name() string { return "PLAIN" }

func (l *link) startWith(start func(context.Context) (authenticator.Exchange, error)) {
	l.start.Store(&start)
}

func (l *link) Start(ctx context.Context, on authenticator.Link) (authenticator.Exchange, error) {
	if start := l.start.Load(); start != nil {
		return (*start)(ctx)
	}
	return plain.New("alice", "secret").Start(ctx, on)
}

// eachLink runs test with and without TLS, in virtual time, over a pipe that buffers nothing.
func eachLink(t *testing.T, test func(t *testing.T, l *link)) {
	leaktest.Check(t)
	for name, encrypted := range map[string]bool{"SASL_PLAINTEXT": false, "SASL_SSL": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				l := open(t, near, far, encrypted, true)
				defer l.Close()
				defer far.Close()
				test(t, l)
			})
		})
	}
}

func open(t *testing.T, near, far net.Conn, encrypted, login bool) *link {
	l := &link{t: t, far: far, failures: make(chan *linkerr.Error, 10)}
	l.recorder = stats.New(observe.Trace{Closed: func(e observe.Event) {
		if e.Err != nil && !stats.IsRoutine(e.Err) {
			l.failures <- e.Err
		}
	}}, nil, nil)
	const addr = tlstest.Host + ":9093"
	var layers []transport.Wrapper
	if encrypted {
		client, server := tlstest.NewCA(t, "test").Configs(tls.VersionTLS13)
		server.SessionTicketsDisabled = true
		layers, l.far = append(layers, ssl.Client(ssl.Config{TLS: client})), tls.Server(far, server)
	}
	if login {
		on := authenticator.Link{AllowCleartext: true}
		users := plain.Users(map[string]string{"alice": "secret"})
		listener := saslsession.NewListener([]authenticator.ServerMechanism{plain.Server(users)}, nil)
		listener.SessionLifetime = lifetime
		layers = append(layers, sasl.Client(sasl.ClientConfig{Mechanism: l, AllowCleartext: true}))
		l.session = listener.NewServer(on)
	}
	dialer := netconn.Dialer{
		Base:    func(context.Context, string, string) (net.Conn, error) { return near, nil },
		Builder: channel.Stack(plaintext.New, layers...), CloseTimeout: closeTimeout,
	}
	opened := inBackground(func() error {
		conn, failure := dialer.Dial(context.Background(), "tcp", addr, l.recorder.OpenStream("1", addr, time.Now()))
		if l.Conn = conn; failure != nil {
			return failure
		}
		return nil
	})
	if encrypted {
		require.NoError(t, l.far.(*tls.Conn).Handshake())
	}
	if login {
		l.converse()
	}
	require.NoError(t, <-opened)
	return l
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func (l *link) writing(p []byte) <-chan error {
	return inBackground(func() error { _, err := l.Write(p); return err })
}

func (l *link) reading(p []byte) <-chan error {
	return inBackground(func() error { _, err := io.ReadFull(l, p); return err })
}

// take returns the next frame that the broker gets, with its length.
func (l *link) take() []byte {
	l.t.Helper()
	head := make([]byte, 4)
	_, err := io.ReadFull(l.far, head)
	require.NoError(l.t, err)
	payload := make([]byte, binary.BigEndian.Uint32(head))
	_, err = io.ReadFull(l.far, payload)
	require.NoError(l.t, err)
	return frame(payload)
}

func (l *link) give(p []byte) {
	l.t.Helper()
	_, err := l.far.Write(p)
	require.NoError(l.t, err)
}

// answer reads a SASL request, and returns the server's next step. The caller must send its reply.
func (l *link) answer() saslsession.Action {
	l.t.Helper()
	return l.session.Receive(context.Background(), l.take()[4:], time.Now())
}

// converse plays the rest of a login or a renewal.
func (l *link) converse() {
	l.t.Helper()
	for done := false; !done; {
		action := l.answer()
		require.NoError(l.t, action.Err)
		l.give(action.Send)
		done = action.Done
	}
}

// exchange writes a request, which the broker takes.
func (l *link) exchange(request []byte) {
	l.t.Helper()
	written := l.writing(request)
	require.Equal(l.t, request, l.take())
	require.NoError(l.t, <-written)
}

// assertEnded checks what Kafka clients ask of the error of a link that has ended for a retriable cause.
func assertEnded(t *testing.T, err error, cause linkerr.Cause) {
	t.Helper()
	assert.ErrorIs(t, err, cause)
	assert.ErrorIs(t, err, net.ErrClosed)
	for _, callersOwn := range []error{os.ErrDeadlineExceeded, context.DeadlineExceeded} {
		assert.NotErrorIs(t, err, callersOwn)
	}
	failure, ok := errors.AsType[net.Error](err)
	require.True(t, ok)
	assert.False(t, failure.Timeout(), "a reader would try again")
	var temporary interface{ Temporary() bool }
	require.ErrorAs(t, err, &temporary)
	assert.True(t, temporary.Temporary())
}

// beginRenewal writes a request when the session is due.
func (l *link) beginRenewal() <-chan error {
	time.Sleep(due)
	return l.writing(request(1))
}

// endRenewal expects the rest of the renewal, and then the request that waited for it.
func (l *link) endRenewal(written <-chan error) {
	l.t.Helper()
	l.converse()
	require.Equal(l.t, request(1), l.take())
	require.NoError(l.t, <-written)
}

func frame(payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

func encode(id int32, request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, id)
}

// longPoll may be answered after the end of any session.
func longPoll() []byte {
	return encode(1, &kmsg.FetchRequest{MaxWaitMillis: int32(lifetime.Milliseconds())})
}

// records has acks=0, and is about size bytes long.
func records(size int) []byte {
	topic := kmsg.ProduceRequestTopic{Partitions: []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, size)}}}
	return encode(2, &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{topic}})
}

// request is a Produce as far as its header goes. No broker could read it, so no reply to it is awaited.
func request(id uint32) []byte {
	return frame(append(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 3}, id), "\x00\x00records"...))
}

func reply(id uint32) []byte {
	return frame(append(binary.BigEndian.AppendUint32(nil, id), "offsets"...))
}
