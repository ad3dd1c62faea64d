package saslsession

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
)

var errShortHeader = errors.New("the frame is too short for its header")

// wrongIDError is a reply to another request than the last.
type wrongIDError struct{ got, want int32 }

func (e wrongIDError) Error() string {
	return fmt.Sprintf("its correlation id is %d, not %d", e.got, e.want)
}

// rawFrame frames a token without a Kafka header, as after SaslHandshake v0.
func rawFrame(token []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)
}

// hasHeaderTags is false for ApiVersions, whose reply must be readable before any version is agreed.
func hasHeaderTags(response kmsg.Response) bool {
	return response.IsFlexible() && response.Key() != apiVersionsKey
}

func responseFrame(response kmsg.Response, correlationID int32) []byte {
	frame := binary.BigEndian.AppendUint32(make([]byte, framing.HeaderSize), uint32(correlationID))
	if hasHeaderTags(response) {
		frame = append(frame, 0)
	}
	frame = response.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-framing.HeaderSize))
	return frame
}

// readResponse fills in response, whose version is set.
func readResponse(frame []byte, correlationID int32, response kmsg.Response) error {
	r := reader{rest: frame}
	got := r.int32()
	if hasHeaderTags(response) {
		kmsg.SkipTags(&r)
	}
	switch {
	case !r.Ok():
		return errShortHeader
	case got != correlationID:
		return wrongIDError{got, correlationID}
	}
	return response.ReadFrom(r.rest)
}

// request is a frame from a client, with the header read up to its tags.
type request struct {
	key, version  int16
	correlationID int32
	reader        reader
}

func readRequest(frame []byte) (*request, error) {
	req := &request{reader: reader{rest: frame}}
	r := &req.reader
	req.key, req.version, req.correlationID = r.int16(), r.int16(), r.int32()
	r.Span(max(int(r.int16()), 0)) // the client id
	if !r.Ok() {
		return nil, errShortHeader
	}
	return req, nil
}

func (r *request) readBody(body kmsg.Request) error {
	body.SetVersion(r.version)
	if body.IsFlexible() {
		kmsg.SkipTags(&r.reader)
	}
	if !r.reader.Ok() {
		return errShortHeader
	}
	return body.ReadFrom(r.reader.rest)
}

func (r *request) reply(response kmsg.Response) []byte {
	response.SetVersion(r.version)
	return responseFrame(response, r.correlationID)
}

// reader is a [kmsg.TagReader]. Past the end it returns zeros, and is no longer Ok.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) Ok() bool { return !r.short }

func (r *reader) Span(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.short = nil, true
		return nil
	}
	span := r.rest[:n]
	r.rest = r.rest[n:]
	return span
}

func (r *reader) Uvarint() uint32 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 || value > math.MaxUint32 {
		r.rest, r.short = nil, true
		return 0
	}
	r.rest = r.rest[n:]
	return uint32(value)
}

func (r *reader) int16() int16 {
	if span := r.Span(2); span != nil {
		return int16(binary.BigEndian.Uint16(span))
	}
	return 0
}

func (r *reader) int32() int32 {
	if span := r.Span(4); span != nil {
		return int32(binary.BigEndian.Uint32(span))
	}
	return 0
}
