//go:build unix

package integration

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

// client makes Kafka requests over the links of one selector. Links are numbered as they are opened.
type client struct {
	t             *testing.T
	ctx           context.Context
	sel           *selector.Selector
	links         int
	correlationID int32
}

func newClient(t *testing.T, config klink.Config) *client {
	t.Helper()
	config.SetupTimeout = testTimeout
	sel, err := klink.NewSelector(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sel.Close()) })
	return &client{t: t, ctx: testContext(t), sel: sel}
}

// connect does not wait for the link: its first request does.
func (c *client) connect(addr string, options ...selector.LinkOption) (id string) {
	c.t.Helper()
	id = strconv.Itoa(c.links)
	c.links++
	require.NoError(c.t, c.sel.Connect(id, addr, options...))
	return id
}

// exchange sends each link its request, all at once, and returns their responses or the first failure.
func (c *client) exchange(requests map[string]kmsg.Request) (map[string]kmsg.Response, *linkerr.Error) {
	c.t.Helper()
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("integration"))
	awaited := map[string]int32{}
	for id, request := range requests {
		c.correlationID++
		awaited[id] = c.correlationID
		const lengthSize = 4 // The link adds its own.
		require.NoError(c.t, c.sel.Send(id, formatter.AppendRequest(nil, request, c.correlationID)[lengthSize:]))
	}
	responses := map[string]kmsg.Response{}
	for len(responses) < len(requests) {
		got, err := c.sel.Poll(c.ctx, testTimeout)
		require.NoError(c.t, err)
		for _, r := range got.Receives {
			require.NotContains(c.t, responses, r.ID)
			responses[r.ID] = c.decode(bytes.Clone(r.Payload), requests[r.ID], awaited[r.ID])
		}
		if len(got.Disconnected) > 0 {
			return nil, got.Disconnected[0].Err
		}
	}
	return responses, nil
}

func (c *client) decode(frame []byte, request kmsg.Request, correlationID int32) kmsg.Response {
	c.t.Helper()
	require.Equal(c.t, correlationID, int32(binary.BigEndian.Uint32(frame)))
	body, response := frame[4:], request.ResponseKind()
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		require.Zero(c.t, body[0], "the header has tags")
		body = body[1:]
	}
	require.NoError(c.t, response.ReadFrom(body))
	return response
}

// askMetadata makes a request that a SASL listener answers only after a login.
func (c *client) askMetadata(id string) (*kmsg.MetadataResponse, *linkerr.Error) {
	c.t.Helper()
	responses, failure := c.exchange(map[string]kmsg.Request{
		id: &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{}},
	})
	if failure != nil {
		return nil, failure
	}
	return responses[id].(*kmsg.MetadataResponse), nil
}

// served opens a link, checks that the listener at addr answers on it, and returns what it knows of its peer.
func (c *client) served(addr string, options ...selector.LinkOption) transport.Peer {
	c.t.Helper()
	id := c.connect(addr, options...)
	metadata, failure := c.askMetadata(id)
	require.Nil(c.t, failure, "%v", failure)
	require.Len(c.t, metadata.Brokers, 1)
	require.Equal(c.t, addr, net.JoinHostPort(metadata.Brokers[0].Host, strconv.Itoa(int(metadata.Brokers[0].Port))))
	info, open := c.sel.Info(id)
	require.True(c.t, open)
	return info.Peer
}

// refused opens a link that must fail for cause before its first request is answered.
func (c *client) refused(addr string, cause linkerr.Cause, options ...selector.LinkOption) *linkerr.Error {
	c.t.Helper()
	_, failure := c.askMetadata(c.connect(addr, options...))
	require.NotNil(c.t, failure, "the broker answered")
	require.ErrorIs(c.t, failure, cause)
	require.Equal(c.t, addr, failure.Addr)
	return failure
}
