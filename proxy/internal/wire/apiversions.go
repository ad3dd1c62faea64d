package wire

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/transport"
)

const unsupportedVersion = 35

// TooNew returns the reply to an ApiVersions request of a newer version than the proxy knows, and otherwise nil.
// As from a broker, the reply has version 0, error 35, and the versions of ApiVersions that the client may try.
func (a *APIs) TooNew(r Request) []byte {
	if r.Key != keyAPIVersions || r.Version <= known[keyAPIVersions].max {
		return nil
	}
	reply := kmsg.ApiVersionsResponse{
		ErrorCode: unsupportedVersion,
		ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: keyAPIVersions, MaxVersion: known[keyAPIVersions].max}},
	}
	return reply.AppendTo(appendInt32(nil, r.CorrelationID))
}

// rewriteAPIVersions lowers the versions in a reply. Unlike other flexible replies, it has no tags in its header.
func (a *APIs) rewriteAPIVersions(in *reader, version int16) ([]byte, error) {
	// A broker that does not know the request's version answers in version 0.
	refused := in.int16() == unsupportedVersion
	in.flexible = version >= 3 && !refused

	array := span{start: in.at}
	var kept []byte
	count := 0
	for range in.count(6) {
		offered := transport.APIVersion{Key: in.int16(), Min: in.int16(), Max: in.int16()}
		tags := in.at
		in.skipTags()
		if in.failed {
			break
		}
		if allowed, ok := a.lower(offered); ok {
			kept = appendInt16(appendInt16(appendInt16(kept, allowed.Key), allowed.Min), allowed.Max)
			kept = append(kept, in.frame[tags:in.at]...)
			count++
		}
	}
	array.end = in.at

	switch {
	case refused:
		in.skip(in.left()) // Azure Event Hubs adds the throttle time of version 1.
	case version >= 1:
		in.skip(4) // ThrottleTimeMs
		in.skipTags()
	}
	if !in.atEnd() {
		return nil, errMalformed
	}
	s := newSplicer(in.frame, 0)
	s.cut(array)
	s.out = append(appendCount(s.out, count, in.flexible), kept...)
	return s.finish(), nil
}
