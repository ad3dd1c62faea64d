package probe_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

func start(t *testing.T, options klinktest.Options) *klinktest.Server {
	t.Helper()
	server, err := klinktest.Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

// port serves each connection with handle. Calling stop waits for them all, as the end of the test does.
func port(t *testing.T, handle func(net.Conn)) (addr string, stop func()) {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	stop = func() {
		listener.Close()
		serving.Wait()
	}
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

// closedPort is the client's end of a connection, so it refuses others and no listener can take it.
func closedPort(t *testing.T) string {
	addr, _ := port(t, silent)
	conn, err := net.Dial("tcp4", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func silent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// relay passes conn on to addr, and copies what the client sends to tap.
func relay(conn net.Conn, addr string, tap io.Writer) {
	upstream, err := net.Dial("tcp4", addr)
	if err != nil {
		return
	}
	var back sync.WaitGroup
	back.Go(func() {
		_, _ = io.Copy(io.MultiWriter(conn), upstream) // A splice would leave its pipes open in a pool.
		conn.Close()
	})
	_, _ = io.Copy(upstream, io.TeeReader(conn, tap))
	upstream.Close()
	back.Wait()
}

// fakeBroker is a plaintext listener. It is silent after a frame that it has no answer for.
type fakeBroker struct {
	brokers []kmsg.MetadataResponseBroker
	// mechanisms are offered, and no login is ever answered.
	mechanisms []string
	// unlisted has it accept any mechanism and list none, and close a link that has not logged in.
	unlisted      bool
	versionsError int16
}

func (f fakeBroker) serve(conn net.Conn) {
	defer silent(conn)
	for {
		var header struct {
			SizeHigh      uint16
			SizeLow       uint16
			Key, Version  int16
			CorrelationID uint32
		}
		if binary.Read(conn, binary.BigEndian, &header) != nil || header.SizeHigh != 0 {
			return
		}
		if _, err := io.CopyN(io.Discard, conn, int64(header.SizeLow)-8); err != nil {
			return
		}
		var response kmsg.Response
		switch kmsg.Key(header.Key) {
		case kmsg.ApiVersions:
			response = &kmsg.ApiVersionsResponse{ErrorCode: f.versionsError, ApiKeys: []kmsg.ApiVersionsResponseApiKey{
				{ApiKey: 3, MaxVersion: 12}, {ApiKey: 17, MaxVersion: 1}, {ApiKey: 36, MaxVersion: 1},
			}}
		case kmsg.Metadata:
			if f.unlisted {
				conn.Close()
			}
			response = &kmsg.MetadataResponse{Brokers: f.brokers}
		case kmsg.SASLHandshake:
			reply := &kmsg.SASLHandshakeResponse{SupportedMechanisms: f.mechanisms}
			if response = reply; len(f.mechanisms) == 0 && !f.unlisted {
				reply.ErrorCode = 34
			}
		default:
			return
		}
		response.SetVersion(header.Version)
		body := response.AppendTo(binary.BigEndian.AppendUint32(nil, header.CorrelationID))
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
}

// advertising returns settings whose one bootstrap server advertises brokers. Names resolve by hosts alone.
func advertising(t *testing.T, hosts map[string]string, brokers ...kmsg.MetadataResponseBroker) klink.Config {
	addr, _ := port(t, fakeBroker{brokers: brokers}.serve)
	config := klink.Config{Brokers: []string{addr}}
	config.Resolve = func(_ context.Context, name string) ([]netip.AddrPort, error) {
		if name == addr {
			return []netip.AddrPort{netip.MustParseAddrPort(addr)}, nil
		}
		if to, ok := hosts[name]; ok {
			return []netip.AddrPort{netip.MustParseAddrPort(to)}, nil
		}
		return nil, &net.DNSError{Err: "no such host", Name: name}
	}
	return config
}

func failing(t *testing.T, config klink.Config, options probe.Options, cause linkerr.Cause) probe.Report {
	t.Helper()
	report := probe.Run(t.Context(), config, options)
	require.ErrorIs(t, report.Err(), cause)
	return report
}

func stages(link probe.Link) (reached []linkerr.Stage) {
	for _, timing := range link.Timings {
		reached = append(reached, timing.Stage)
	}
	return reached
}
