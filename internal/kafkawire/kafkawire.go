// Package kafkawire reads and writes the headers of Kafka's requests and responses, around kmsg's bodies.
// The frames that it reads have lost their length, and those that it makes start with one.
package kafkawire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/framing"
)

// shortestHeader is a request's key, version and correlation id, and a null client id.
const shortestHeader = 10

var errShortHeader = errors.New("the frame is too short for its header")

// WrongIDError is a reply to another request than the last.
type WrongIDError struct{ Got, Want int32 }

func (e WrongIDError) Error() string {
	return fmt.Sprintf("its correlation id is %d, not %d", e.Got, e.Want)
}

// RawFrame frames a token without a Kafka header, as after SaslHandshake v0.
func RawFrame(token []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)
}

// hasHeaderTags is false for ApiVersions, whose reply must be readable before any version is agreed.
func hasHeaderTags(response kmsg.Response) bool {
	return response.IsFlexible() && response.Key() != int16(kmsg.ApiVersions)
}

// ReadResponse fills in response, whose version is set.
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

// Request is a frame from a client, with the header read up to its tags.
type Request struct {
	Key, Version  int16
	correlationID int32
	reader        reader
}

// RequestKey returns the key of a frame, or -1 if it is too short to be a request.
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

// ReadBody fills in body. It may be called once.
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

// Reply frames response in the request's Version.
func (r *Request) Reply(response kmsg.Response) []byte {
	response.SetVersion(r.Version)
	frame := binary.BigEndian.AppendUint32(make([]byte, framing.HeaderSize), uint32(r.correlationID))
	if hasHeaderTags(response) {
		frame = append(frame, 0)
	}
	frame = response.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-framing.HeaderSize))
	return frame
}
