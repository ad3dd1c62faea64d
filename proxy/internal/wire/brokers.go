package wire

import "encoding/binary"

// minEndpointSize is the size of an id, an empty compact host and a port.
const minEndpointSize = 4 + 1 + 4

func readEndpoint(in *reader) Endpoint {
	return Endpoint{ID: in.int32(), Host: string(in.string()), Port: in.int32()}
}

func appendEndpoint(out []byte, e Endpoint, flexible bool) []byte {
	return appendInt32(appendString(appendInt32(out, e.ID), e.Host, flexible), e.Port)
}

// hostBytes returns how much a frame can grow when endpoints are written into it.
func hostBytes(endpoints []Endpoint) int {
	total := 0
	for _, e := range endpoints {
		total += len(e.Host) + 1
	}
	return total
}

// brokerList is an array of brokers in a reply.
type brokerList struct {
	// array is empty if the reply needs no change.
	array     span
	endpoints []Endpoint
	// rests has, for each endpoint, the fields that follow its port.
	rests    []span
	complete bool
	// tag is set if the array is the value of a tagged field.
	tag tagPosition
}

// tagPosition says where a tagged field is.
type tagPosition struct {
	// count is the number of fields in its section, and countAt is where that number is written.
	count   int
	countAt span
	// start is where the field's tag is written.
	start int
}

// brokerFields says which fields follow a broker's port.
type brokerFields struct{ rack, isFenced bool }

// readBrokers reads an array of brokers. It leaves out those without a host, which no client can dial.
func readBrokers(in *reader, fields brokerFields) brokerList {
	start := in.at
	count := in.count(minEndpointSize)
	if count == 0 {
		return brokerList{}
	}
	list := brokerList{endpoints: make([]Endpoint, 0, count), rests: make([]span, 0, count), complete: true}
	for range count {
		endpoint := readEndpoint(in)
		rest := in.at
		if fields.rack {
			in.string()
		}
		if fields.isFenced && in.int8() != 0 {
			list.complete = false
		}
		in.skipTags()
		if endpoint.Host != "" {
			list.endpoints = append(list.endpoints, endpoint)
			list.rests = append(list.rests, span{rest, in.at})
		}
	}
	list.array = span{start, in.at}
	return list
}

// readLeaders reads the NodeEndpoints of a reply, which name only the leaders of some partitions.
func readLeaders(in *reader) brokerList {
	list := readBrokers(in, brokerFields{rack: true})
	list.complete = false
	return list
}

// readTaggedLeaders reads a section of tagged fields in which tag 0 is NodeEndpoints.
func readTaggedLeaders(in *reader) brokerList {
	var list brokerList
	start := in.at
	count := in.tagCount()
	countAt := span{start, in.at}
	found := false
	for range count {
		field := in.at
		tag, size := in.uvarint(), in.uvarint()
		if tag != 0 {
			in.skip(size)
			continue
		}
		value := in.at
		list = readLeaders(in)
		// A second list, or bytes after the list, would reach the client unchanged.
		if found || in.at-value != size {
			in.fail()
			break
		}
		list.tag, found = tagPosition{count: count, countAt: countAt, start: field}, true
	}
	return list
}

// rewrite returns the frame of in with the advertised brokers, or nil if it names no broker.
func (l *brokerList) rewrite(in *reader, advertise Advertise) []byte {
	if l.array == (span{}) {
		return nil
	}
	if len(l.endpoints) > 0 {
		advertise(l.endpoints, l.complete)
	}
	served := 0
	for _, e := range l.endpoints {
		if e.Host != "" {
			served++
		}
	}

	growth := hostBytes(l.endpoints)
	s := newSplicer(in.frame, growth+binary.MaxVarintLen32)
	switch {
	case l.tag.count == 0:
		s.cut(l.array)
		s.out = l.appendArray(s.out, in, served)
	case served == 0:
		// Kafka omits a tagged array that is empty, so no client has had to read one.
		s.cut(l.tag.countAt)
		s.out = appendUvarint(s.out, l.tag.count-1)
		s.cut(span{l.tag.start, l.array.end})
	default:
		array := l.appendArray(make([]byte, 0, l.array.end-l.array.start+growth), in, served)
		s.cut(span{l.tag.start, l.array.end})
		s.out = appendUvarint(s.out, 0) // The tag.
		s.out = append(appendUvarint(s.out, len(array)), array...)
	}
	return s.finish()
}

// appendArray appends the endpoints that have a host, whose number is served.
func (l *brokerList) appendArray(out []byte, in *reader, served int) []byte {
	out = appendCount(out, served, in.flexible)
	for i, e := range l.endpoints {
		if e.Host != "" {
			out = appendEndpoint(out, e, in.flexible)
			out = append(out, in.frame[l.rests[i].start:l.rests[i].end]...)
		}
	}
	return out
}
