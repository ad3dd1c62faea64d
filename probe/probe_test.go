package probe_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

// brief is for a run that must time out.
var brief = probe.Options{Timeout: 900 * time.Millisecond}

func TestAWorkingLinkShowsEveryStageOnce(t *testing.T) {
	leaktest.Check(t)
	config := start(t, klinktest.Options{}).Config()
	config.Brokers, config.Warnings = append(config.Brokers, config.Brokers...), []string{"from the settings"}
	report := probe.Run(t.Context(), config, probe.Options{})
	require.NoError(t, report.Err())
	require.Len(t, report.Links, 1)
	link := report.Links[0]
	assert.Equal(t, []linkerr.Stage{"dns", "tcp", "tls", "sasl", "data"}, stages(link))
	assert.True(t, link.Bootstrap && link.Advertised)
	assert.Equal(t, &probe.Cluster{ID: "klinktest", Brokers: 1}, link.Cluster)
	assert.Equal(t, "SCRAM-SHA-512", link.Peer.SASL.Mechanism)
	assert.Equal(t, config.Warnings, report.Warnings)
}

func TestAnUnreachableAdvertisedAddressIsReportedAsSuch(t *testing.T) {
	leaktest.Check(t)
	good, _ := port(t, fakeBroker{brokers: []kmsg.MetadataResponseBroker{{Host: "not-followed.test", Port: 1}}}.serve)
	config := advertising(t, map[string]string{"good.test:1": good, "down.test:1": closedPort(t)},
		kmsg.MetadataResponseBroker{NodeID: 3, Host: "inside.test", Port: 1},
		kmsg.MetadataResponseBroker{NodeID: 2, Host: "down.test", Port: 1},
		kmsg.MetadataResponseBroker{NodeID: 1, Host: "good.test", Port: 1})

	links := failing(t, config, probe.Options{}, linkerr.Refused).Links
	require.Len(t, links, 4)
	assert.Nil(t, links[0].Failure)
	assert.Nil(t, links[1].Failure)
	assert.ErrorContains(t, links[2].Failure,
		"advertised address of broker 2 cannot be reached, though the bootstrap server "+config.Brokers[0])
	assert.ErrorIs(t, links[3].Failure, linkerr.DNS)
	assert.Contains(t, links[3].Failure.Hint, "advertised.listeners")

	report := probe.Run(t.Context(), config, probe.Options{BootstrapOnly: true})
	assert.NoError(t, report.Err())
	assert.Len(t, report.Links, 1)
}

func TestBrokersAreCheckedAllAtOnce(t *testing.T) {
	leaktest.Check(t)
	const count = 20
	var arrivals sync.WaitGroup
	arrivals.Add(count)
	barrier, _ := port(t, func(conn net.Conn) {
		arrivals.Done()
		arrivals.Wait()
		fakeBroker{}.serve(conn)
	})
	hosts, brokers := map[string]string{}, numbered(count, "b")
	for _, broker := range brokers {
		hosts[broker.Host+":1"] = barrier
	}
	report := probe.Run(t.Context(), advertising(t, hosts, brokers...), probe.Options{})
	assert.NoError(t, report.Err())
	assert.Len(t, report.Links, 1+count)
}

func numbered(count int, name string) (brokers []kmsg.MetadataResponseBroker) {
	for i := range count {
		brokers = append(brokers, kmsg.MetadataResponseBroker{
			NodeID: int32(i), Host: fmt.Sprint(name, i, ".test"), Port: 1,
		})
	}
	return brokers
}

func TestAdvertisedBrokersAreValidatedAndLimited(t *testing.T) {
	leaktest.Check(t)
	longest := strings.Repeat("n", 190)
	assert.Len(t, failing(t, advertising(t, nil, numbered(1000, longest)...), probe.Options{}, linkerr.DNS).Links, 1001)

	for want, test := range map[string]struct {
		brokers []kmsg.MetadataResponseBroker
		cause   linkerr.Cause
	}{
		"1000 at most":          {numbered(1001, "b"), linkerr.Protocol},
		"up to 256 KiB":         {numbered(900, longest+longest), linkerr.FrameTooLarge},
		`advertises ":1"`:       {[]kmsg.MetadataResponseBroker{{Port: 1}}, linkerr.Protocol},
		`advertises "b.test:-1`: {[]kmsg.MetadataResponseBroker{{Host: "b.test", Port: -1}}, linkerr.Protocol},
		`advertises "nnn`:       {numbered(1, longest+longest), linkerr.Protocol},
	} {
		report := failing(t, advertising(t, nil, test.brokers...), probe.Options{}, test.cause)
		assert.ErrorContains(t, report.Err(), want)
		assert.Len(t, report.Links, 1)
	}
}

func TestATimeoutNamesItsStageAndHoldsUpNoOtherLink(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{})
	mute, _ := port(t, silent)
	config := server.Config()
	config.Brokers = []string{mute, "slow.test:1", server.Addr()}
	config.Resolve = func(ctx context.Context, addr string) ([]netip.AddrPort, error) {
		if literal, err := netip.ParseAddrPort(addr); err == nil {
			return []netip.AddrPort{literal}, nil
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}
	var last probe.Progress
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	links := probe.Run(ctx, config,
		probe.Options{Timeout: time.Hour, Progress: func(p probe.Progress) { last = p }}).Links

	assert.ErrorContains(t, links[0].Failure, "tls: timeout")
	assert.Equal(t, []linkerr.Stage{"dns", "tcp", "tls"}, stages(links[0]))
	assert.ErrorContains(t, links[1].Failure, "dns: timeout")
	assert.Nil(t, links[2].Failure)
	assert.Equal(t, probe.Progress{Done: 1, Total: 3, Addr: mute, Stage: linkerr.StageTLS}, last)
}

func TestCancellingEndsTheRun(t *testing.T) {
	leaktest.Check(t)
	mute, _ := port(t, silent)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report := probe.Run(ctx, klink.Config{Brokers: []string{mute}}, probe.Options{
		Timeout: time.Hour, Progress: func(probe.Progress) { cancel() },
	})
	assert.ErrorIs(t, report.Err(), context.Canceled)
	assert.ErrorIs(t, report.Links[0].Failure, context.Canceled)
}

func TestSettingsThatCannotWorkOpenNoLink(t *testing.T) {
	leaktest.Check(t)
	for _, brokers := range [][]string{nil, {closedPort(t), "no-port"}} {
		assert.Empty(t, failing(t, klink.Config{Brokers: brokers}, probe.Options{}, linkerr.Config).Links)
	}
	failing(t, klink.Config{Brokers: []string{closedPort(t)}}, probe.Options{Timeout: -1}, linkerr.Config)
}

func TestNoTLSSessionIsResumedAndANearExpiryIsAWarning(t *testing.T) {
	leaktest.Check(t)
	ca, err := certs.NewAuthority("CA")
	require.NoError(t, err)
	identity, err := ca.Issue(certs.Leaf{
		CommonName: "soon", Hosts: []string{"127.0.0.1"}, NotAfter: time.Now().Add(72 * time.Hour),
	})
	require.NoError(t, err)
	addr, _ := port(t, func(conn net.Conn) {
		fakeBroker{}.serve(tls.Server(conn,
			&tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				const sessionTicket, pskModes = uint16(35), uint16(45)
				assert.NotContains(t, hello.Extensions, sessionTicket)
				assert.NotContains(t, hello.Extensions, pskModes)
				return &identity, nil
			}}))
	})
	config := klink.Config{Brokers: []string{addr}, TLS: &tls.Config{RootCAs: ca.Pool()}}
	report := probe.Run(t.Context(), config, probe.Options{})
	require.NoError(t, report.Err())
	assert.False(t, config.TLS.SessionTicketsDisabled, "the caller's settings are left alone")
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0], addr+`: the certificate "CN=soon" expires on `)
}
