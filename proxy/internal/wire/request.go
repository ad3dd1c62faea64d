package wire

import (
	"fmt"

	"github.com/klink/klink/linkerr"
)

// Request is what the proxy must remember of a request to understand its reply.
type Request struct {
	Key, Version  int16
	CorrelationID int32
	// HasReply is false only for a Produce with acks=0.
	HasReply bool
}

// ReadRequest reads a request's header, and the acks of a Produce. It does not allocate.
// An unknown key or version is no error here: [APIs.Check] refuses those.
func ReadRequest(frame []byte) (Request, error) {
	in := reader{frame: frame}
	r := Request{Key: in.int16(), Version: in.int16(), CorrelationID: in.int32(), HasReply: true}
	if in.failed {
		return Request{}, linkerr.Errorf(linkerr.Protocol, "a request of %d bytes has no whole header", len(frame))
	}
	if r.Key != keyProduce || !r.hasKnownVersion() {
		return r, nil
	}

	in.string() // The client id is never compact.
	in.startBody(r.Version >= 9)
	if r.Version >= 3 {
		in.string() // TransactionalId
	}
	r.HasReply = in.int16() != 0
	if in.failed {
		return Request{}, linkerr.Errorf(linkerr.Protocol, "a %v request is malformed", r)
	}
	return r, nil
}

// String returns the API's name and the version, such as "Fetch v17".
func (r Request) String() string {
	if !isKnown(r.Key) {
		return fmt.Sprintf("API %d v%d", r.Key, r.Version)
	}
	return fmt.Sprintf("%s v%d", known[r.Key].name, r.Version)
}

func (r Request) hasKnownVersion() bool { return r.Version >= 0 && r.Version <= maxVersion(r.Key) }
