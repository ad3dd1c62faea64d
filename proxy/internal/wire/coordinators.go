package wire

import "cmp"

const coordinatorNotAvailable = 15

// noCoordinator is the endpoint that Kafka sends with an error.
var noCoordinator = Endpoint{ID: -1, Port: -1}

// coordinator is the answer for one key in a FindCoordinator reply.
type coordinator struct {
	endpointAt span
	// errorAt is where the error code is: before the endpoint up to v3, and after it from v4.
	errorAt   int
	errorCode int16
	// found is set if the answer has a host and no error. Only then is its endpoint advertised.
	found bool
}

func rewriteFindCoordinator(in *reader, version int16, advertise Advertise) ([]byte, error) {
	in.startBody(version >= 3)
	if version >= 1 {
		in.skip(4) // ThrottleTimeMs
	}
	count := 1
	if version >= 4 {
		count = in.count(minEndpointSize + 5) // An empty key, an error code, a null message and no tags.
	}
	coordinators, endpoints := make([]coordinator, count), make([]Endpoint, 0, count)
	for i := range coordinators {
		c := &coordinators[i]
		endpoint := c.read(in, version)
		if c.found = c.errorCode == 0 && endpoint.Host != ""; c.found {
			endpoints = append(endpoints, endpoint)
		}
	}
	in.skipTags()
	if !in.atEnd() {
		return nil, errMalformed
	}

	if len(endpoints) > 0 {
		advertise(endpoints, false)
	}
	s := newSplicer(in.frame, hostBytes(endpoints))
	for _, c := range coordinators {
		endpoint := noCoordinator
		if c.found {
			endpoint, endpoints = endpoints[0], endpoints[1:]
		}
		c.write(&s, endpoint, in.flexible)
	}
	return s.finish(), nil
}

func (c *coordinator) read(in *reader, version int16) Endpoint {
	if version >= 4 {
		in.string() // Key
	} else {
		c.readError(in, version)
	}
	start := in.at
	endpoint := readEndpoint(in)
	c.endpointAt = span{start, in.at}
	if version >= 4 {
		c.readError(in, version)
		in.skipTags()
	}
	return endpoint
}

func (c *coordinator) readError(in *reader, version int16) {
	c.errorAt = in.at
	c.errorCode = in.int16()
	if version >= 1 {
		in.string() // ErrorMessage
	}
}

// write replaces the endpoint. If that has no host, it also sets an error, unless the broker gave one.
func (c *coordinator) write(s *splicer, endpoint Endpoint, flexible bool) {
	if endpoint.Host == "" {
		endpoint = noCoordinator
		c.errorCode = cmp.Or(c.errorCode, coordinatorNotAvailable)
	}
	errorIsFirst := c.errorAt < c.endpointAt.start
	if errorIsFirst {
		c.writeError(s)
	}
	s.cut(c.endpointAt)
	s.out = appendEndpoint(s.out, endpoint, flexible)
	if !errorIsFirst {
		c.writeError(s)
	}
}

func (c *coordinator) writeError(s *splicer) {
	s.cut(span{c.errorAt, c.errorAt + 2})
	s.out = appendInt16(s.out, c.errorCode)
}
