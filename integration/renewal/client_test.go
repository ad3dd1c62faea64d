//go:build unix

package renewal

import (
	"math"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/calls"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// client pipelines requests over the links of one selector, and checks that replies come once and in order.
type client struct {
	site
	sel   *selector.Selector
	addr  string
	links map[string]*link
}

type link struct {
	calls.Queue
	sent    int
	failure *linkerr.Error
}

func (s site) newClient(cfg klink.Config) *client {
	cfg.SetupTimeout, cfg.MaxQueuedSends = testTimeout, max(cfg.MaxQueuedSends, 16)
	sel, err := klink.NewSelector(cfg)
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, sel.Close()) })
	return &client{site: s, sel: sel, addr: cfg.Brokers[0], links: map[string]*link{}}
}

// send queues a request, and opens the link if this is its first. If then is nil, no reply is expected.
func (c *client) send(id string, request kmsg.Request, then func(kmsg.Response)) {
	if c.links[id] == nil {
		c.links[id] = &link{}
		require.NoError(c, c.sel.Connect(id, c.addr))
	}
	l := c.links[id]
	// These are the ids that Kafka's own client keeps for SASL, and so the likeliest to be mistaken.
	correlationID := math.MaxInt32 - int32(l.sent%8)
	l.sent++
	require.NoError(c, c.sel.Send(id, l.Ask(correlationID, request, then)))
}

func (c *client) poll(timeout time.Duration) {
	got, err := c.sel.Poll(c.ctx, timeout)
	require.NoError(c, err)
	for _, r := range got.Receives {
		require.NoError(c, c.links[r.ID].Answer(r.Payload))
	}
	for _, d := range got.Disconnected {
		c.links[d.ID].failure = d.Err
	}
}

// ask makes a request that needs a session, and returns nil or why the link ended.
func (c *client) ask(id string) error {
	c.send(id, &kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{}}, func(kmsg.Response) {})
	for l := c.links[id]; l.Awaited() > 0; c.poll(testTimeout) {
		if l.failure != nil {
			return l.failure
		}
	}
	return nil
}

// outlive leaves the links idle until their sessions have ended.
func (c *client) outlive() {
	for end := time.Now().Add(lifetime * 5 / 4); time.Now().Before(end); {
		c.poll(time.Until(end))
	}
}

func (c *client) info(id string) selector.Info {
	info, open := c.sel.Info(id)
	require.True(c, open, "%v", c.links[id].failure)
	return info
}

// requireSameCounts compares the selector's figures with the broker's own.
func (c *client) requireSameCounts() {
	c.Helper()
	ours := c.sel.Stats()
	c.requireCounts(broker.Counts{
		Connections: int(ours.Opened), Logins: int(ours.Logins), FailedLogins: int(ours.FailedLogins),
		Renewals: int(ours.Renewals), FailedRenewals: int(ours.FailedRenewals),
	})
}

func (c *client) renewals(id string) int {
	if login := c.info(id).Peer.SASL; login != nil {
		return login.Renewals
	}
	return 0
}
