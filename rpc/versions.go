package rpc

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// maxVersionsReply is a hundred times Kafka's reply to ApiVersions v0.
const maxVersionsReply = 64 << 10

// versions has the versions that a broker takes, by API key.
type versions map[int16]transport.APIVersion

// negotiate learns the versions of a link that has turned ready. They are never kept from one link for the next,
// because the broker may have been upgraded in between.
func (p *loop) negotiate(l *link, now time.Time) {
	l.since = now
	info, _ := p.sel.Info(l.addr)
	if login := info.Peer.SASL; login != nil {
		listed := versions{}
		for _, api := range login.APIVersions {
			listed[api.Key] = api
		}
		// Kafka gives its whole list before a login. A gateway may list only what the login needs.
		if _, whole := listed[int16(kmsg.Metadata)]; whole {
			l.state, l.versions, l.failure = open, listed, nil
			p.advance(l, now)
			return
		}
	}
	// Every broker takes v0, so there is no refusal to fall back from. The list is the same in each version.
	l.state = negotiating
	// The send fails only for a link that is lost.
	_ = p.send(l, &kmsg.ApiVersionsRequest{}, awaited{timeout: p.selector.SetupTimeout}, now)
	p.watch(l)
}

func (p *loop) finishNegotiation(l *link, frame []byte) {
	if len(frame) > maxVersionsReply {
		p.fail(l, linkerr.Errorf(linkerr.Protocol,
			"the reply to ApiVersions has %d bytes, and the limit is %d", len(frame), maxVersionsReply))
		return
	}
	var response kmsg.ApiVersionsResponse
	if err := kafkawire.ReadResponse(frame, l.lastCorrelationID, &response); err != nil {
		p.fail(l, linkerr.Errorf(linkerr.Protocol, "the reply to ApiVersions cannot be read: %w", err))
		return
	}
	if response.ErrorCode != 0 {
		p.fail(l, saslsession.VersionsRefused(response.ErrorCode))
		return
	}
	l.state, l.versions, l.failure = open, versions{}, nil
	for _, api := range response.ApiKeys {
		l.versions[api.ApiKey] = transport.APIVersion{Key: api.ApiKey, Min: api.MinVersion, Max: api.MaxVersion}
	}
}

// chooseVersion returns the version in which to send a request.
func (l *link) chooseVersion(request kmsg.Request) (int16, error) {
	api, listed := l.versions[request.Key()]
	if !listed {
		return 0, fmt.Errorf("%w: the broker does not list this request", ErrNoCommonVersion)
	}
	newest := l.fetchSession.limit(request, newestFor(request))
	if limit := request.GetVersion(); limit > 0 {
		newest = min(newest, limit)
	}
	version := min(newest, api.Max)
	if version < max(api.Min, 0) {
		return 0, fmt.Errorf("%w: the broker takes v%d to v%d, and this request can go in v%d at most",
			ErrNoCommonVersion, api.Min, api.Max, newest)
	}
	return version, nil
}
