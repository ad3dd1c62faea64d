package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ClusterSize is the least that lets one broker fail while writes still reach two.
const ClusterSize = 3

// Cluster is three brokers that are also its controllers. It needs a local JVM, since its nodes meet on
// loopback and take signals. Its methods and those of its nodes are for one goroutine at a time.
type Cluster struct {
	// Nodes are in the order of their ids, which count from zero.
	Nodes []*Node
}

// Node is a broker of a cluster.
type Node struct {
	ID     int32
	broker *Broker
}

// ClusterConfig describes a cluster.
type ClusterConfig struct {
	Listeners []Listener
	// Advertised gives, by a listener's name, each node's [Listener.Advertised].
	Advertised map[string][ClusterSize]string
	// Settings add to every node's properties, or replace them.
	Settings Properties
}

// StartCluster is [ClusterConfig.Start] with listeners alone.
func StartCluster(ctx context.Context, listeners ...Listener) (*Cluster, error) {
	return ClusterConfig{Listeners: listeners}.Start(ctx)
}

// Start returns a cluster once each node serves the listeners. The context bounds the start alone.
// Every node knows the users by the time that [Cluster.CreateTopic] returns.
func (config ClusterConfig) Start(ctx context.Context) (*Cluster, error) {
	config.Listeners = append(ownListeners(), config.Listeners...)
	if err := checkNames(config.Listeners); err != nil {
		return nil, err
	}
	c := &Cluster{}
	if err := c.start(ctx, config); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, config ClusterConfig) error {
	if err := c.plan(ctx, config); err != nil {
		return err
	}
	// None gets ready without a quorum, so all are launched before any is awaited.
	for _, n := range c.Nodes {
		n.broker.config.Settings = c.settings(n)
		maps.Copy(n.broker.config.Settings, config.Settings)
		if err := n.broker.launch(); err != nil {
			return err
		}
	}
	for _, n := range c.Nodes {
		if err := n.broker.awaitStart(ctx); err != nil {
			return fmt.Errorf("%s: %w", n, err)
		}
	}
	return c.Nodes[0].administer(func(b *Broker) error { return b.PutSCRAMUsers(ctx, scramUsers...) })
}

// plan gives the nodes one CA, and ports that do not overlap.
func (c *Cluster) plan(ctx context.Context, cluster ClusterConfig) error {
	java, err := findJVM(ctx)
	if err != nil {
		return fmt.Errorf("a cluster needs a local JVM: %w", err)
	}
	ca, err := newCA()
	if err != nil {
		return err
	}
	all, err := freePorts(slices.Repeat(cluster.Listeners, ClusterSize))
	if err != nil {
		return err
	}
	for id := range ClusterSize {
		listeners := slices.Clone(cluster.Listeners)
		for i, l := range listeners {
			listeners[i].Advertised = cmp.Or(cluster.Advertised[l.Name][id], l.Advertised)
		}
		// Nodes restart often and carry little, so a quick start is worth slower TLS.
		config := Config{Listeners: listeners, JVMOptions: []string{shortRun}}
		ports := portsFrom(all.first+id*len(listeners), listeners)
		b := &Broker{CA: ca, config: config, ports: ports, launcher: java, log: newEventLog()}
		c.Nodes = append(c.Nodes, &Node{ID: int32(id), broker: b})
	}
	return nil
}

var clusterSettings = Properties{
	"min.insync.replicas": "2",
	// Short enough for a failover within a fault, and long enough that a busy machine causes none.
	"broker.heartbeat.interval.ms":          "1000",
	"broker.session.timeout.ms":             "9000",
	"replica.lag.time.max.ms":               "10000",
	"controller.quorum.fetch.timeout.ms":    "5000",
	"controller.quorum.request.timeout.ms":  "5000",
	"controller.quorum.election.timeout.ms": "3000",
	// A node gives up and exits if its peers take longer than this to start.
	"initial.broker.registration.timeout.ms": "300000",
	// A node that has caught up takes its partitions back, so that the next fault finds it at work.
	"leader.imbalance.check.interval.seconds": "2",
}

func (c *Cluster) settings(n *Node) Properties {
	var voters []string
	for _, voter := range c.Nodes {
		voters = append(voters, fmt.Sprintf("%d@%s:%d", voter.ID, loopback, voter.broker.port(controllerListener)))
	}
	settings := maps.Clone(clusterSettings)
	settings["node.id"] = strconv.Itoa(int(n.ID))
	settings["controller.quorum.voters"] = strings.Join(voters, ",")
	return settings
}

// Stop kills the nodes and removes their files.
func (c *Cluster) Stop() error {
	var errs []error
	for _, n := range c.Nodes {
		errs = append(errs, n.broker.Stop())
	}
	return errors.Join(errs...)
}

// TLS returns a new client configuration that trusts every node.
func (c *Cluster) TLS() *tls.Config { return c.Nodes[0].broker.TLS() }

// CAPEM returns the certificate of the nodes' CA.
func (c *Cluster) CAPEM() []byte { return c.Nodes[0].broker.CA.PEM() }

// Addrs returns the address at which each node serves a listener.
func (c *Cluster) Addrs(listener string) []string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.broker.Addr(listener))
	}
	return addrs
}

// Counts adds up a listener's figures over all nodes and all their restarts. Every node must be serving.
func (c *Cluster) Counts(ctx context.Context, listener string) (Counts, error) {
	var total Counts
	for _, n := range c.Nodes {
		counts, err := n.broker.Counts(ctx, listener)
		if err != nil {
			return Counts{}, fmt.Errorf("%s: %w", n, err)
		}
		total.Connections += counts.Connections
		total.Logins += counts.Logins
		total.FailedLogins += counts.FailedLogins
		total.Renewals += counts.Renewals
		total.FailedRenewals += counts.FailedRenewals
	}
	return total, nil
}

// String names the node.
func (n *Node) String() string { return fmt.Sprintf("broker %d", n.ID) }

// administer lends the broker an admin client for one job. One that stayed open would blur a test's count of
// its own goroutines and descriptors.
func (n *Node) administer(job func(*Broker) error) (err error) {
	b := n.broker
	if b.admin, err = newAdmin(b.Addr(adminListener)); err != nil {
		return err
	}
	defer func() {
		b.admin.Close()
		b.admin = nil
	}()
	return job(b)
}
