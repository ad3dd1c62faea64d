package proxy_test

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/proxy"
	"github.com/klink/klink/selector"
)

// freePorts looks below the range from which systems choose ports, so that no other test takes one meanwhile.
func freePorts(t *testing.T, size int) proxy.PortRange {
	for range 100 {
		from, free := 10000+rand.IntN(5000), 0
		for port := from; port < from+size; port++ {
			if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
				listener.Close()
				free++
			}
		}
		if free == size {
			return proxy.PortRange{From: from, To: from + size - 1}
		}
	}
	t.Fatal("there is no range of free ports")
	return proxy.PortRange{}
}

func requireEachLeadsToItsBroker(t *testing.T, addrs map[int32]string, ids ...int32) {
	t.Helper()
	require.Len(t, addrs, len(ids))
	for _, id := range ids {
		require.True(t, strings.HasPrefix(addrs[id], "127.0.0.1:"), "%s is not the proxy's", addrs[id])
		require.Equal(t, id, dial(t, addrs[id], klink.Config{}).brokerID())
	}
}

func TestBrokersComeMoveAndGoWithoutARestart(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1, 2)
	bootstrap := start(t, proxy.Config{Brokers: c.config(1)}).bootstrap()
	before := bootstrap.brokers()
	requireEachLeadsToItsBroker(t, before, 1, 2)

	c.start(3, "127.0.0.1:0")
	c.remove(2)
	requireEachLeadsToItsBroker(t, bootstrap.brokers(), 1, 3)
	orphan := dial(t, before[2], klink.Config{})
	orphan.send(heartbeat(1))
	orphan.requireClosed() // A broker's port never leads to another broker.

	c.start(2, "127.0.0.1:0")
	after := bootstrap.brokers()
	requireEachLeadsToItsBroker(t, after, 1, 2, 3)
	assert.Equal(t, before[2], after[2], "the port belongs to the id")
}

func TestABrokerThatOnlyACoordinatorReplyNamesIsServed(t *testing.T) {
	leaktest.Check(t)
	c, elsewhere := newCluster(t, 1), newCluster(t, 9)
	c.handle = func(_ *broker, _ net.Conn, frame []byte) []byte {
		return replyTo(
			frame,
			&kmsg.FindCoordinatorResponse{NodeID: 9, Host: brokerHost, Port: elsewhere.broker(9).port()},
		)
	}
	reply := start(t, proxy.Config{Brokers: c.config(1)}).bootstrap().call(&kmsg.FindCoordinatorRequest{Version: 3})
	found := reply.(*kmsg.FindCoordinatorResponse)
	requireEachLeadsToItsBroker(t, map[int32]string{9: fmt.Sprint(found.Host, ":", found.Port)}, 9)
}

func TestReplicasServeSparseIDsOnTheSamePortsBeforeAnyClientAsks(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 100, 200, 300)
	config := proxy.Config{Brokers: c.config(200), Ports: freePorts(t, 10)}
	first := start(t, config)
	addrs := first.bootstrap().brokers()
	require.NoError(t, first.Close())

	config.Brokers = c.config(300)
	start(t, config).awaitReady()
	requireEachLeadsToItsBroker(t, addrs, 100, 200, 300)
}

func TestAFullRangeHidesABrokerUntilAnotherLeaves(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1, 2, 3, 4)
	r := start(t, proxy.Config{Brokers: c.config(1), Ports: freePorts(t, 3)})
	r.awaitReady()
	requireEachLeadsToItsBroker(t, r.bootstrap().brokers(), 1, 2, 3)
	assert.Contains(t, r.logged(), "is full: choose a larger one")

	c.remove(2)
	requireEachLeadsToItsBroker(t, r.bootstrap().brokers(), 1, 3, 4)
}

func TestAPortThatIsTakenHidesItsBrokerUntilItIsFree(t *testing.T) {
	leaktest.Check(t)
	c, ports := newCluster(t, 0, 1), freePorts(t, 3)
	stranger, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(ports.From+1))
	require.NoError(t, err)
	r := start(t, proxy.Config{Brokers: c.config(0), Ports: ports})
	requireEachLeadsToItsBroker(t, r.bootstrap().brokers(), 0)
	assert.Contains(t, r.logged(), `msg="a broker has no port" node=1`)

	require.NoError(t, stranger.Close())
	requireEachLeadsToItsBroker(t, r.bootstrap().brokers(), 0, 1)
}

func TestTheAdvertisedHost(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1)
	assert.Regexp(t, `^kafka\.example\.com:\d+$`,
		start(t, proxy.Config{Brokers: c.config(1), Advertise: "kafka.example.com"}).bootstrap().brokers()[1])

	clientTLS, serverTLS := tlstest.NewCA(t, "CA").Configs(tls.VersionTLS13)
	r := start(t, proxy.Config{Brokers: c.config(1), Clients: klink.ServerConfig{TLS: serverTLS}})
	assert.Regexp(t, `^broker\.test:\d+$`, dialByName(r, tlstest.Host, clientTLS).brokers()[1])
}

func dialByName(r *rig, name string, config *tls.Config) client {
	route := selector.Options{ConnectTo: map[string]string{name + ":1": r.Addr().String()}}
	return dial(r.t, name+":1", klink.Config{TLS: config, Options: route})
}

func TestOnePortRoutesByServerName(t *testing.T) {
	leaktest.Check(t)
	c, ca := newCluster(t, 1, 20), tlstest.NewCA(t, "CA")
	server := klink.ServerConfig{
		TLS: &tls.Config{Certificates: ca.Identity(certs.Leaf{Hosts: []string{"*.kafka.test"}})},
	}
	trust := &tls.Config{RootCAs: ca.Pool()}
	r := start(t, proxy.Config{Brokers: c.config(1), Clients: server, SNI: "B{id}.kafka.test"})

	_, port, _ := net.SplitHostPort(r.Addr().String())
	assert.Equal(t, map[int32]string{1: "b1.kafka.test:" + port, 20: "b20.kafka.test:" + port},
		dialByName(r, "bootstrap.kafka.test", trust).brokers())
	assert.EqualValues(t, 20, dialByName(r, "b20.KAFKA.test", trust).brokerID())
	assert.EqualValues(t, 1, dialByName(r, "b1.kafka.test", trust).brokerID())

	dialByName(r, "b3.kafka.test", trust).requireClosed()
	r.awaitLog("a broker that the cluster has not named")

	behindBalancer := start(t, proxy.Config{Brokers: c.config(1), Clients: server, SNI: "b{id}.kafka.test:443"})
	assert.Equal(t, "b1.kafka.test:443", dialByName(behindBalancer, "any.kafka.test", trust).brokers()[1])
}

func TestBootstrapFailsOverAndLosesNoRequest(t *testing.T) {
	leaktest.Check(t)
	c := newCluster(t, 1, 2)
	r := start(t, proxy.Config{Brokers: klink.Config{Brokers: []string{unusedAddr(t), c.broker(1).addr()}}})
	assert.Len(t, r.bootstrap().brokers(), 2)

	// No bootstrap server is left, but the cluster has named another broker.
	c.remove(1)
	pipelining := r.bootstrap()
	pipelining.send(heartbeat(1), heartbeat(2))
	for want := range int32(2) {
		id, body := pipelining.receive()
		assert.Equal(t, want+1, id)
		assert.Equal(t, []byte{0, 0, 0, 2}, body)
	}
}

func TestItStartsWhileTheClusterIsDownAndLogsThatOnce(t *testing.T) {
	leaktest.Check(t)
	c, addr := newCluster(t), "127.0.0.1:"+strconv.Itoa(freePorts(t, 1).From)
	r := start(t, proxy.Config{Brokers: klink.Config{Brokers: []string{addr}}})
	for range 5 {
		client := r.bootstrap()
		client.send(heartbeat(1))
		client.requireClosed()
	}
	require.Error(t, r.Ready())
	require.NoError(t, r.Live(t.Context()))
	assert.Equal(t, 1, strings.Count(r.logged(), "level=WARN"))
	assert.Regexp(t, `broker=`+addr+` stage=tcp cause=refused .* fix="nothing listens there`, r.logged())

	c.start(1, addr)
	r.awaitReady()
	assert.EqualValues(t, 1, r.bootstrap().brokerID())
	assert.Equal(t, 1, strings.Count(r.logged(), "a broker answers again"))
}
