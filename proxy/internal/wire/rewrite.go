package wire

import (
	"errors"

	"github.com/klink/klink/linkerr"
)

var errMalformed = errors.New("it is malformed")

// Endpoint is a broker's node id and address.
type Endpoint struct {
	ID   int32
	Host string
	Port int32
}

// Advertise replaces the Host and Port of each endpoint, in place, with those that clients should dial.
// It must not reorder the endpoints. It leaves Host empty for a broker that cannot be served. That broker is then
// dropped from a list, and becomes error 15 (COORDINATOR_NOT_AVAILABLE) in a FindCoordinator reply.
//
// It is called at most once for a reply, after the whole reply has been found well formed. It gets at least one
// endpoint, and none without a host. A broker may occur more than once.
// complete says that the endpoints are exactly the cluster's live brokers.
type Advertise func(endpoints []Endpoint, complete bool)

// Rewrite checks that frame is the reply to r, and returns a new frame to send to the client in its place.
// It returns nil, and allocates nothing, if the client may have frame as it is.
//
// The new frame has the versions of [APIs.Lower], the brokers' addresses that advertise gives, and no address of a
// controller. All other bytes are kept, also those of unknown tagged fields.
func (a *APIs) Rewrite(r Request, frame []byte, advertise Advertise) ([]byte, error) {
	rewritten, err := a.rewrite(r, frame, advertise)
	if err != nil {
		return nil, linkerr.Errorf(linkerr.Protocol, "cannot forward the reply to %v: %w", r, err)
	}
	return rewritten, nil
}

func (a *APIs) rewrite(r Request, frame []byte, advertise Advertise) ([]byte, error) {
	in := &reader{frame: frame}
	id := in.int32()
	switch {
	case in.failed:
		return nil, errMalformed
	case id != r.CorrelationID:
		return nil, errors.New("it has the correlation id of another request")
	case !r.hasKnownVersion():
		return nil, errors.New("the proxy does not know where it has addresses")
	}

	// Produce and Fetch have endpoints from v10 and v16. Every version with tagged fields is walked, because
	// a server other than Kafka may send that tag earlier.
	var list brokerList
	switch {
	case r.Key == keyProduce && r.Version >= 9:
		list = walkProduce(in, r.Version)
	case r.Key == keyFetch && r.Version >= 12:
		list = walkFetch(in, r.Version)
	case r.Key == keyShareFetch:
		list = walkShareFetch(in, r.Version)
	case r.Key == keyShareAcknowledge:
		list = walkShareAcknowledge(in, r.Version)
	case r.Key == keyMetadata:
		list = walkMetadata(in, r.Version)
	case r.Key == keyDescribeCluster:
		list = walkDescribeCluster(in, r.Version)
	case r.Key == keyFindCoordinator:
		return rewriteFindCoordinator(in, r.Version, advertise)
	case r.Key == keyDescribeQuorum && r.Version >= 2:
		return rewriteDescribeQuorum(in)
	case r.Key == keyAPIVersions:
		return a.rewriteAPIVersions(in, r.Version)
	default:
		return nil, nil
	}
	if !in.atEnd() {
		return nil, errMalformed
	}
	return list.rewrite(in, advertise), nil
}
