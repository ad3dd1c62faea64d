package probe

import (
	"slices"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
)

// check is the work on one address: a link with the user's settings and, if that fails, a survey.
type check struct {
	run  *run
	link Link
	talk talk
	// advertiser is the bootstrap server whose metadata named the address, or nil.
	advertiser *check
	// nodes are the ids of the brokers that are advertised at the address.
	nodes []int32
	// wrongBroker is set once the address is known to lead to another broker.
	wrongBroker *linkerr.Error
	readyAt     time.Time
	// loginWithheld marks a link that failed only for what happened to another's login.
	loginWithheld bool
	survey        *survey
	abandoned     bool
}

func (c *check) start() {
	c.talk = talk{onReady: c.ready, onVersions: c.askForMetadata, onEnd: c.ended}
	c.run.open(&c.talk, c.link.Addr)
}

func (c *check) ready() {
	c.readyAt = time.Now()
	c.run.logins.accepted()
}

func (c *check) done() bool { return !c.talk.isOpen() && (c.survey == nil || !c.survey.isOpen()) }

// stage is the one that the link has failed at, or else stands at.
func (c *check) stage() linkerr.Stage {
	if c.link.Failure != nil {
		return c.link.Failure.Stage
	}
	c.talk.refresh()
	return c.talk.info.Stage
}

func (c *check) ended(failure *linkerr.Error) {
	c.link.Peer, c.link.Resolved = c.talk.info.Peer, c.run.lookups.of(c.link.Addr)
	if c.link.BrokerCheck != "" {
		// The link has worked. A peer that closes it or stalls at the question for its id has only not answered.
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
		c.startSurvey()
	} else if c.survey != nil {
		c.survey.stop()
	}
}

// timings completes the selector's with the stage under way, and takes out the wait for a turn to log in.
func (c *check) timings(waited time.Duration) []channel.Timing {
	timings := c.talk.info.Timings
	switch {
	case !c.readyAt.IsZero():
		took := time.Since(c.readyAt)
		if login := c.link.Peer.SASL; login != nil {
			took = max(took-login.LastRenewal, 0)
		}
		timings = append(timings, channel.Timing{Stage: linkerr.StageData, Duration: took})
	case c.abandoned:
		rest := time.Since(c.talk.began)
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
		return timings[:len(timings)-1] // The data stage waits behind the renewal.
	}
	// TLS 1.3 refuses a client certificate when the next stage seems to have begun.
	if failure := c.link.Failure; failure != nil {
		if i := slices.IndexFunc(timings, func(t channel.Timing) bool { return t.Stage == failure.Stage }); i >= 0 {
			return timings[:i+1]
		}
	}
	return timings
}

// surveyIfStalled starts the survey of a link that has used half its time, since none is left after a timeout.
func (c *check) surveyIfStalled(now time.Time) {
	if c.talk.isOpen() && now.Sub(c.talk.began) > c.run.deadline.Sub(now) {
		c.talk.refresh()
		c.startSurvey()
	}
}

func (c *check) startSurvey() {
	peer := c.talk.info.Peer
	if c.survey != nil || c.abandoned || !peer.Remote.IsValid() || c.link.Cluster != nil || c.heardHandshake() {
		return
	}
	c.survey = &survey{}
	// Each kind of connection that the port does not speak leaves an error in the broker's log.
	heardTLS := showedChain(peer.TLS) || c.link.Failure != nil && c.link.Failure.Cause == linkerr.PeerSpeaksTLS
	heardPlaintext := !heardTLS && (c.talk.isKafka || peer.SASL != nil && len(peer.SASL.APIVersions) > 0)
	if !heardPlaintext {
		c.survey.scout(c.run, c.link.Addr, true)
	}
	if !heardTLS {
		c.survey.scout(c.run, c.link.Addr, false)
	}
}

// heardHandshake reports that the link's own SaslHandshake was answered, which shows all that a survey could.
func (c *check) heardHandshake() bool {
	login := c.talk.info.Peer.SASL
	return login != nil && (len(login.Offered) > 0 || c.link.Failure != nil && c.link.Failure.Cause == linkerr.PeerWithoutSASL)
}

func (c *check) abandon(failure *linkerr.Error) {
	c.abandoned = true
	c.talk.end(failure)
	if c.survey != nil {
		c.survey.stop()
	}
}

// result is the link, with its failure explained by all that is known. First is the first bootstrap server to
// have a cluster id, and working is one at which the settings work. Each is nil if there is none.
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
	case c.heardHandshake():
		link.Listener = newListener(peer.TLS, peer.SASL.Offered)
	case c.survey != nil:
		link.Listener = c.survey.listener
	}
	link.Failure = c.diagnose(link.Listener)
	if working == nil {
		link.Changes = c.run.changes(*link)
		return
	}
	link.Failure.Hint = c.hintBeside(working, link.Failure)
	link.Changes = c.run.additions(*link)
}
