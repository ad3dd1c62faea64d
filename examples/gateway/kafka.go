package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

const versionsTimeout = 10 * time.Second

// fetchVersions returns the broker's list. Most clients ask only before their login, when nothing is relayed.
func fetchVersions(ctx context.Context, sel *selector.Selector, addr string) ([]transport.APIVersion, error) {
	const id, lengthSize = "versions", 4
	ctx, cancel := context.WithTimeout(ctx, versionsTimeout)
	defer cancel()
	// Every broker takes version 0. The link adds the length, so the formatter's is cut off.
	request := kmsg.NewRequestFormatter(kmsg.FormatterClientID("klink-gateway")).AppendRequest(nil, &kmsg.ApiVersionsRequest{}, 0)
	if err := sel.Connect(id, addr); err != nil {
		return nil, err
	}
	if err := sel.Send(id, request[lengthSize:]); err != nil {
		return nil, err
	}
	for {
		got, err := sel.Poll(ctx, versionsTimeout)
		switch {
		case err != nil:
			return nil, fmt.Errorf("no reply from %s: %w", addr, err)
		case len(got.Receives) > 0:
			_ = sel.CloseLink(id) // It may have ended by itself.
			return readVersions(got.Receives[0].Payload)
		case len(got.Disconnected) > 0:
			return nil, got.Disconnected[0].Err
		}
	}
}

func readVersions(reply []byte) (versions []transport.APIVersion, err error) {
	const correlationIDSize = 4
	var response kmsg.ApiVersionsResponse
	if len(reply) < correlationIDSize || response.ReadFrom(reply[correlationIDSize:]) != nil {
		return nil, errors.New("the reply is not Kafka's")
	}
	if response.ErrorCode != 0 {
		return nil, fmt.Errorf("the reply is Kafka error %d", response.ErrorCode)
	}
	for _, api := range response.ApiKeys {
		versions = append(versions, transport.APIVersion{Key: api.ApiKey, Min: api.MinVersion, Max: api.MaxVersion})
	}
	return versions, nil
}

// getsReply is false for a Produce with acks=0, and for nothing else. It reads no further than that field.
// What it says of a malformed request does not matter, since the broker closes the link.
func getsReply(request []byte) bool {
	const firstTransactional, firstFlexible = 3, 9
	f := fields{bytes.NewBuffer(request)}
	if kmsg.Key(f.int16()) != kmsg.Produce {
		return true
	}
	version := f.int16()
	f.skip(4)              // correlation id
	f.skip(int(f.int16())) // client id
	switch {
	case version >= firstFlexible:
		for tags := f.uvarint(); tags > 0 && f.Len() > 0; tags-- {
			f.uvarint()
			f.skip(f.uvarint())
		}
		f.skip(f.uvarint() - 1) // transactional id
	case version >= firstTransactional:
		f.skip(int(f.int16()))
	}
	return f.int16() != 0
}

// fields reads a request. Past its end each number is -1, which is also the length of a null.
type fields struct{ *bytes.Buffer }

func (f fields) skip(n int) { f.Next(max(n, 0)) }

func (f fields) int16() int16 {
	if b := f.Next(2); len(b) == 2 {
		return int16(binary.BigEndian.Uint16(b))
	}
	return -1
}

func (f fields) uvarint() int {
	if n, err := binary.ReadUvarint(f); err == nil {
		return int(n)
	}
	return -1
}
