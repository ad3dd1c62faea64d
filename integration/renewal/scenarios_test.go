//go:build unix

package renewal

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/integration/internal/calls"
)

// Each scenario has a listener of its own, so that the broker's counts are exact.
var scenarios = []struct {
	listener string
	run      func(site)
}{
	{"ACKS_ALL", func(s site) { s.newClient(s.load()).newSequence(acksAll).streamThrough(10) }},
	{"ACKS_NONE", func(s site) { s.newClient(s.load()).newSequence(acksNone).streamThrough(10) }},
	{"IDLE_PAST_EXPIRY", idleLinkRenewsFirst},
	{"LATE_REPLY_MUTED", mutedLinkRenewsBehindALateReply},
	{"LONG_POLL", recordsBehindALongPollAreStored},
	{"LONG_POLL_DEADLINE", aWriteDeadlineOutlastsALongPoll},
	{"LONG_POLL_CLOSE", recordsBehindALongPollOutliveClose},
	{"CLOSE", closeLosesNoRecord},
	{"PASSWORD_FILE", passwordRotatesInAFileOfItsOwn},
	{"PASSWORD_SETTINGS", passwordRotatesInTheSettings},
	{tokenListener, tokenRotatesInAFile},
	{"OTHER_PRINCIPAL", changedPrincipalIsRetriable},
	{"CERTIFICATE", nextLinkUsesTheRotatedCertificate},
}

func idleLinkRenewsFirst(s site) {
	c := s.newClient(s.load())
	require.NoError(s, c.ask("a"))
	before := c.renewals("a")
	c.outlive()
	s.requireCounts(broker.Counts{Connections: 1, Logins: 1, Renewals: before})
	require.NoError(s, c.ask("a"))
	s.requireCounts(broker.Counts{Connections: 1, Logins: 1, Renewals: before + 1})
}

func mutedLinkRenewsBehindALateReply(s site) {
	topic, err := s.broker.CreateTopic(s.ctx, 1)
	require.NoError(s, err)
	c := s.newClient(s.load())
	require.NoError(s, c.ask("a"))
	require.NoError(s, c.sel.Mute("a"))
	// The topic is empty, so the reply comes only after the end of the session.
	c.send("a", calls.Partition{Topic: topic.Name}.Fetch(0, 2*lifetime), func(kmsg.Response) {})
	c.outlive()
	before := c.renewals("a")
	c.send("a", &kmsg.ApiVersionsRequest{}, func(kmsg.Response) {})
	for c.info("a").QueuedSends > 0 {
		c.poll(time.Second)
	}
	assert.Equal(s, before+1, c.renewals("a"))
	assert.Equal(s, 2, c.links["a"].Awaited(), "a muted link hands nothing over")
	require.NoError(s, c.sel.Unmute("a"))
	require.NoError(s, c.ask("a"))
	s.requireCounts(broker.Counts{Connections: 1, Logins: 1, Renewals: c.renewals("a")})
}
