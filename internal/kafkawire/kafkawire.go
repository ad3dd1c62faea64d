// Package kafkawire reads and writes the headers of Kafka's requests and responses. Package kmsg handles the bodies.
//
// A frame that is passed to this package has no length prefix. A frame that this package returns starts with one.
package kafkawire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
)

// shortestHeader is the size of a request's key, version, correlation id and null client id.
const shortestHeader = 10

var errShortHeader = errors.New("the frame is too short for its header")

// WrongIDError reports a reply whose correlation id is not the expected one.
type WrongIDError struct{ Got, Want int32 }

func (e WrongIDError) Error() string {
	return fmt.Sprintf("its correlation id is %d, not %d", e.Got, e.Want)
}

// RawFrame returns a frame that holds a SASL token and no Kafka header. SaslHandshake v0 is followed by such frames.
func RawFrame(token []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)
}

// hasHeaderTags reports whether the response's header has tagged fields. An ApiVersions response never has them,
// because a client must be able to read it before any version is agreed.
func hasHeaderTags(response kmsg.Response) bool {
	return response.IsFlexible() && response.Key() != int16(kmsg.ApiVersions)
}

// ReadResponse checks the frame's correlation id, and decodes the body into response. The caller must have set the
// version of response.
func ReadResponse(frame []byte, correlationID int32, response kmsg.Response) error {
	r := reader{rest: frame}
	got := r.int32()
	if hasHeaderTags(response) {
		r.skipTags()
	}
	switch {
	case !r.Ok():
		return errShortHeader
	case got != correlationID:
		return WrongIDError{got, correlationID}
	}
	return response.ReadFrom(r.rest)
}

// Request is a frame from a client. Its header has been read up to the tagged fields.
type Request struct {
	Key, Version  int16
	correlationID int32
	reader        reader
}

// RequestKey returns the API key of a frame, or -1 if the frame is too short to be a request.
func RequestKey(frame []byte) int16 {
	if len(frame) < shortestHeader {
		return -1
	}
	return int16(binary.BigEndian.Uint16(frame))
}

// ReadRequest reads the part of the header that all versions share.
func ReadRequest(frame []byte) (*Request, error) {
	req := &Request{reader: reader{rest: frame}}
	r := &req.reader
	req.Key, req.Version, req.correlationID = r.int16(), r.int16(), r.int32()
	r.Span(max(int(r.int16()), 0)) // the client id
	if !r.Ok() {
		return nil, errShortHeader
	}
	return req, nil
}

// ReadBody decodes the request's body into body. Call it at most once.
func (r *Request) ReadBody(body kmsg.Request) error {
	body.SetVersion(r.Version)
	if body.IsFlexible() {
		r.reader.skipTags()
	}
	if !r.reader.Ok() {
		return errShortHeader
	}
	return body.ReadFrom(r.reader.rest)
}

// Reply returns the frame of response, encoded in the request's version and with its correlation id.
func (r *Request) Reply(response kmsg.Response) []byte {
	response.SetVersion(r.Version)
	frame := binary.BigEndian.AppendUint32(make([]byte, framing.HeaderSize), uint32(r.correlationID))
	if hasHeaderTags(response) {
		frame = append(frame, 0) // There are no tagged fields.
	}
	frame = response.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-framing.HeaderSize))
	return frame
}
