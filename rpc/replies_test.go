package rpc_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/rpc"
)

// withBody returns a frame with the correlation id of reply.
func withBody(reply []byte, body ...byte) []byte {
	return kafkawire.RawFrame(append(reply[4:8:8], body...))
}

func TestABadReplyEndsTheLink(t *testing.T) {
	for name, damage := range map[string]func(reply []byte) []byte{
		"wrong correlation id": func(reply []byte) []byte { reply[7]++; return reply },
		"no correlation id":    func([]byte) []byte { return kafkawire.RawFrame([]byte{0, 0}) },
		"cut short":            func(reply []byte) []byte { return kafkawire.RawFrame(reply[4 : len(reply)-3]) },
		"endless tags":         func(reply []byte) []byte { return withBody(reply, 0xff, 0xff, 0xff, 0xff, 0x0f) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, klink.Config{})
			a, behind := r.call(ask("a")), r.call(ask("behind"))
			p := r.accept()
			request, _ := p.expect("a"), p.expect("behind")
			p.write(damage(request.echo()))
			a.requireMaybeSent(linkerr.Protocol)
			behind.requireMaybeSent(linkerr.Protocol)
			p.requireEnd()
			r.requireFailures(linkerr.Protocol, 1)

			next := r.call(ask("next"))
			p = r.accept()
			p.write(p.expect("next").echo())
			next.requireEcho("next")
		})
	}
}

func TestAWrongIDEndsTheLinkAlsoForACancelledCall(t *testing.T) {
	r := newRig(t, klink.Config{})
	cancelled, behind := r.call(ask("cancelled")), r.call(ask("behind"))
	p := r.accept()
	_, second := p.expect("cancelled"), p.expect("behind")
	cancelled.cancel()
	cancelled.requireMaybeSent(context.Canceled)
	p.write(bytes.Repeat(second.echo(), 2))
	behind.requireMaybeSent(linkerr.Protocol)
}

func TestAFrameThatAnswersNothingEndsTheLink(t *testing.T) {
	r := newRig(t, klink.Config{})
	a := r.call(ask("a"))
	p := r.accept()
	p.write(bytes.Repeat(p.expect("a").echo(), 2))
	a.requireEcho("a")
	p.requireEnd()
	r.requireFailures(linkerr.Protocol, 1)
}

func TestABadReplyToApiVersionsSendsNoRequest(t *testing.T) {
	for want, reply := range map[string]func(received) []byte{
		"with error 35": func(r received) []byte { return r.Reply(&kmsg.ApiVersionsResponse{ErrorCode: 35}) },
		"cannot be read": func(r received) []byte {
			return withBody(r.Reply(&kmsg.ApiVersionsResponse{}), 0, 0, 0x7f, 0, 0, 0)
		},
		"the limit is": func(r received) []byte {
			return r.Reply(&kmsg.ApiVersionsResponse{ApiKeys: make([]kmsg.ApiVersionsResponseApiKey, 20_000)})
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, klink.Config{})
			c := r.call(ask("a"))
			p := r.acceptBare()
			p.write(reply(p.next()))
			c.requireNotSent(linkerr.Protocol)
			assert.ErrorContains(t, c.err, want)
			p.requireEnd()
		})
	}
}

func TestAReplyAboveTheLimitFailsOnlyItsCall(t *testing.T) {
	const limit = 1 << 10
	r := newRig(t, klink.Config{}, rpc.WithMaxReplySize(limit))
	from := []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 4 * limit}}
	fetch := &kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{Partitions: from}}}
	records := func(size int) kmsg.Response {
		partitions := []kmsg.FetchResponseTopicPartition{{RecordBatches: make([]byte, size)}}
		return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: partitions}}}
	}
	large, tooMany, asked := r.call(ask(strings.Repeat("x", limit))), r.call(fetch), r.call(fetch)
	p := r.accept()
	p.write(p.next().echo())
	p.write(p.next().Reply(records(5 * limit)))
	p.write(p.next().Reply(records(4 * limit)))
	large.requireMaybeSent(linkerr.FrameTooLarge)
	tooMany.requireMaybeSent(linkerr.FrameTooLarge)
	asked.result()
}

// The limit on a reply's size bounds its cost only while kmsg checks each count against the bytes that are left.
func TestDecodingCostsABoundedMultipleOfTheReply(t *testing.T) {
	const size, mostPerByte = 4 << 10, 120
	cost := func(response kmsg.Response, body []byte) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_ = response.ReadFrom(body) // Most of these are refused.
		runtime.ReadMemStats(&after)
		return (after.TotalAlloc - before.TotalAlloc) / uint64(len(body))
	}

	// The costliest reply that we know is a list of the smallest elements, each with a tagged field, for
	// which kmsg makes a map.
	topics := make([]kmsg.FetchResponseTopic, size)
	for i := range topics {
		topics[i].UnknownTags.Set(9, nil)
	}
	worst := cost(&kmsg.FetchResponse{Version: 12}, (&kmsg.FetchResponse{Version: 12, Topics: topics}).AppendTo(nil))
	t.Logf("tagged elements: %d bytes of memory for each byte", worst)

	for key := range int16(kmsg.MaxKey + 1) {
		response := kmsg.ResponseForKey(key)
		if response == nil {
			continue
		}
		response.SetVersion(response.MaxVersion())
		empty := response.AppendTo(nil)
		for at := range empty {
			for _, count := range []uint64{size / 4, 1 << 30} {
				body := append(binary.AppendUvarint(empty[:at:at], count), bytes.Repeat([]byte{1}, size)...)
				response := kmsg.ResponseForKey(key)
				response.SetVersion(response.MaxVersion())
				worst = max(worst, cost(response, body))
			}
		}
	}
	t.Logf("false counts too: %d", worst)
	require.LessOrEqual(t, worst, uint64(mostPerByte))
}
