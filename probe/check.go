package probe

import (
	"slices"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
)

// check is the work on one address. It opens a link with the user's settings. If that link fails, it detects which
// protocol the port speaks.
type check struct {
	run  *run
	link Link
	conn connection
	// advertiser is the bootstrap server whose metadata named the address, or nil.
	advertiser *check
	// nodes are the ids of the brokers that are advertised at the address.
	nodes []int32
	// wrongBroker is set once the address is known to lead to another broker.
	wrongBroker *linkerr.Error
	readyAt     time.Time
	// loginWithheld is set if the link failed only because the login gate did not let it log in.
	loginWithheld bool
	detection     *detection
	abandoned     bool
}

func (c *check) start() {
	c.conn = connection{onReady: c.ready, onVersions: c.askForMetadata, onEnd: c.ended}
	c.run.open(&c.conn, c.link.Addr)
}

func (c *check) ready() {
	c.readyAt = time.Now()
	c.run.logins.accepted()
}

func (c *check) done() bool { return !c.conn.isOpen() && (c.detection == nil || !c.detection.isOpen()) }

// stage returns the stage at which the link failed, or else its current stage.
func (c *check) stage() linkerr.Stage {
	if c.link.Failure != nil {
		return c.link.Failure.Stage
	}
	c.conn.refresh()
	return c.conn.info.Stage
}

func (c *check) ended(failure *linkerr.Error) {
	c.link.Peer, c.link.Resolved = c.conn.info.Peer, c.run.lookups.of(c.link.Addr)
	if c.link.BrokerCheck != "" {
		// The link got its metadata, so it works. If the peer closes or stalls when asked for its id, that only
		// leaves the id unconfirmed.
		failure = c.wrongBroker
	}
	c.link.Renewal, failure = c.renewal(failure)
	if failure != nil {
		c.link.Failure = failure.At(c.link.Addr, c.stage())
	}
	var waited time.Duration
	waited, c.loginWithheld = c.run.logins.ended(c.link.Addr, c.link.Failure)
	c.link.Timings = c.timings(waited)
	if failure != nil {
		c.startDetection()
	} else if c.detection != nil {
		c.detection.stop()
	}
}

// timings returns the selector's timings, plus the stage that was in progress when the link ended. It subtracts waited,
// the time at the login gate, from the SASL stage.
func (c *check) timings(waited time.Duration) []channel.Timing {
	timings := c.conn.info.Timings
	switch {
	case !c.readyAt.IsZero():
		took := time.Since(c.readyAt)
		if login := c.link.Peer.SASL; login != nil {
			took = max(took-login.LastRenewal, 0)
		}
		timings = append(timings, channel.Timing{Stage: linkerr.StageData, Duration: took})
	case c.abandoned:
		rest := time.Since(c.conn.began)
		for _, timing := range timings {
			rest -= timing.Duration
		}
		timings = append(timings, channel.Timing{Stage: c.stage(), Duration: rest})
	}
	for i := range timings {
		if timings[i].Stage == linkerr.StageSASL {
			timings[i].Duration = max(timings[i].Duration-waited, 0)
		}
	}
	if c.link.Renewal == RenewalFailed {
		return timings[:len(timings)-1] // The data stage was only waiting for the renewal.
	}
	// Drop the stages after the one that failed. In TLS 1.3, the refusal of a client certificate arrives after
	// the next stage has begun.
	if failure := c.link.Failure; failure != nil {
		if i := slices.IndexFunc(timings, func(t channel.Timing) bool { return t.Stage == failure.Stage }); i >= 0 {
			return timings[:i+1]
		}
	}
	return timings
}

// detectIfStalled starts protocol detection once a link has used half of its time. After the link's timeout there would
// be no time left for it.
func (c *check) detectIfStalled(now time.Time) {
	if c.conn.isOpen() && now.Sub(c.conn.began) > c.run.deadline.Sub(now) {
		c.conn.refresh()
		c.startDetection()
	}
}

func (c *check) startDetection() {
	peer := c.conn.info.Peer
	if c.detection != nil || c.abandoned || !peer.Remote.IsValid() || c.link.Cluster != nil || c.gotHandshakeReply() {
		return
	}
	c.detection = &detection{}
	// Skip the kind of connection that the port is known not to speak, because it would leave an
	// error in the broker's log.
	speaksTLS := showedChain(peer.TLS) || c.link.Failure != nil && c.link.Failure.Cause == linkerr.PeerSpeaksTLS
	speaksPlaintext := !speaksTLS && (c.conn.isKafka || peer.SASL != nil && len(peer.SASL.APIVersions) > 0)
	if !speaksPlaintext {
		c.detection.dial(c.run, c.link.Addr, true)
	}
	if !speaksTLS {
		c.detection.dial(c.run, c.link.Addr, false)
	}
}

// gotHandshakeReply reports whether the link's own SaslHandshake was answered. That reply shows everything that
// protocol detection could.
func (c *check) gotHandshakeReply() bool {
	login := c.conn.info.Peer.SASL
	return login != nil &&
		(len(login.Offered) > 0 || c.link.Failure != nil && c.link.Failure.Cause == linkerr.PeerWithoutSASL)
}

func (c *check) abandon(failure *linkerr.Error) {
	c.abandoned = true
	c.conn.end(failure)
	if c.detection != nil {
		c.detection.stop()
	}
}

// result returns the link's entry in the report, with its failure explained. The argument first is the first bootstrap
// server that has a cluster id, and working is a link on which the settings work. Either may be nil.
func (c *check) result(first, working *check) Link {
	link := c.link
	if link.Cluster == nil {
		c.explain(&link, working)
	} else if failure := c.wrongCluster(first); failure != nil {
		link.Failure, link.BrokerCheck = failure.At(link.Addr, linkerr.StageData), ""
	} else if link.Failure == nil {
		link.Failure = c.run.options.tooFewDays("the certificate", link.Chain()).At(link.Addr, linkerr.StageTLS)
	}
	if link.Failure != nil {
		translated := *link.Failure
		translated.Hint = c.run.inDialect(translated.Hint)
		link.Failure = &translated
	}
	return link
}

// explain fills in the diagnosis and the advice for a link that failed before its metadata came.
func (c *check) explain(link *Link, working *check) {
	switch peer := link.Peer; {
	case c.gotHandshakeReply():
		link.Listener = newListener(peer.TLS, peer.SASL.Offered)
	case c.detection != nil:
		link.Listener = c.detection.listener
	}
	link.Failure = c.diagnose(link.Listener)
	if working == nil {
		link.Changes = c.run.changes(*link)
		return
	}
	link.Failure.Hint = c.hintIfAnotherWorks(working, link.Failure)
	link.Changes = c.run.additions(*link)
}
