package klinktest

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/transport"
)

var errShortHeader = errors.New("the frame is too short for its header")

// header is the part of a request's header that is the same in every version.
type header struct {
	Key, Version   int16
	CorrelationID  int32
	ClientIDLength int16 // -1 for none
}

// call is a Kafka request, read as far as its client id.
type call struct {
	header
	rest []byte
}

func readCall(frame []byte) (c call, ok bool) {
	n, err := binary.Decode(frame, binary.BigEndian, &c.header)
	c.rest = frame[n:]
	return c, err == nil
}

func (c call) within(api transport.APIVersion) bool {
	return api.Min <= c.Version && c.Version <= api.Max
}

func (c call) decode(api transport.APIVersion, request kmsg.Request) error {
	if !c.within(api) {
		return fmt.Errorf("request %d has no version %d", c.Key, c.Version)
	}
	if int(c.ClientIDLength) > len(c.rest) {
		return errShortHeader
	}
	body, ok := c.rest[max(c.ClientIDLength, 0):], true
	if request.SetVersion(c.Version); request.IsFlexible() {
		body, ok = skipTags(body)
	}
	if !ok {
		return errShortHeader
	}
	return request.ReadFrom(body)
}

// skipTags passes a count, and that many of: a tag, a size, and so many bytes.
func skipTags(b []byte) (rest []byte, ok bool) {
	ok = true
	uvarint := func() uint64 {
		value, n := binary.Uvarint(b)
		b, ok = b[max(n, 0):], ok && n > 0
		return value
	}
	for count := uvarint(); count > 0; count-- {
		_, size := uvarint(), uvarint()
		if !ok || size > uint64(len(b)) {
			return nil, false
		}
		b = b[size:]
	}
	return b, ok
}

func (c call) reply(response kmsg.Response) []byte {
	frame := binary.BigEndian.AppendUint32(nil, uint32(c.CorrelationID))
	// ApiVersions has no tags in its header: it must be readable before any version is agreed.
	if response.SetVersion(c.Version); response.IsFlexible() && c.Key != apiVersionsAPI.Key {
		frame = append(frame, 0)
	}
	return response.AppendTo(frame)
}
