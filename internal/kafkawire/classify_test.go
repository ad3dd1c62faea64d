package kafkawire_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/kafkawire"
)

// eachVersion classifies request in each version, as kmsg encodes it. No prefix of the frame may give a different
// answer.
func eachVersion(t *testing.T, request kmsg.Request, want kafkawire.Kind, wantWait time.Duration) {
	t.Helper()
	for version := range request.MaxVersion() + 1 {
		request.SetVersion(version)
		for _, formatter := range []*kmsg.RequestFormatter{
			kmsg.NewRequestFormatter(), kmsg.NewRequestFormatter(kmsg.FormatterClientID("app")),
		} {
			frame := formatter.AppendRequest(nil, request, -7)[4:]
			for length := range len(frame) + 1 {
				if kind, wait, ok := kafkawire.Classify(frame[:length]); ok || length == len(frame) {
					require.True(t, ok)
					require.Equal(t, want, kind, "key %d, version %d, %d bytes", request.Key(), version, length)
					require.Equal(t, wantWait, wait, "version %d", version)
				}
			}
		}
	}
}

func TestOnlyAProduceWithoutAcksIsUnanswered(t *testing.T) {
	for _, id := range []*string{nil, new(""), new(strings.Repeat("\x00", 200))} {
		eachVersion(t, &kmsg.ProduceRequest{TransactionID: id, Acks: 0, TimeoutMillis: -1}, kafkawire.Unanswered, 0)
		eachVersion(t, &kmsg.ProduceRequest{TransactionID: id, Acks: 1}, kafkawire.Answered, 0)
		eachVersion(t, &kmsg.ProduceRequest{TransactionID: id, Acks: -1}, kafkawire.Answered, 0)
	}
	eachVersion(t, &kmsg.MetadataRequest{}, kafkawire.Answered, 0)
	eachVersion(t, &kmsg.ApiVersionsRequest{}, kafkawire.Answered, 0)
}

func TestRequestsThatWait(t *testing.T) {
	eachVersion(t, &kmsg.FetchRequest{ReplicaID: -1, MaxWaitMillis: 10_000, MinBytes: 1}, kafkawire.Answered,
		10*time.Second)
	eachVersion(t, &kmsg.FetchRequest{MaxWaitMillis: -1}, kafkawire.Answered, 0)
	for _, request := range []kmsg.Request{
		&kmsg.JoinGroupRequest{}, &kmsg.SyncGroupRequest{}, &kmsg.ShareFetchRequest{},
	} {
		eachVersion(t, request, kafkawire.AnsweredLate, 0)
	}
}

func TestTagsInTheHeaderAreSkipped(t *testing.T) {
	const header, tags = "\x00\x00\x00\x09id..\xff\xff", "\x02\x00\x01a\x05\x02bc"
	const noTransaction, acks = "\x00", "\x00\x00"
	kind, _, _ := kafkawire.Classify([]byte(header + tags + noTransaction + acks))
	assert.Equal(t, kafkawire.Unanswered, kind)
}

func TestTextIsNotARequest(t *testing.T) {
	kind, _, ok := kafkawire.Classify([]byte("hello, world"))
	assert.True(t, ok)
	assert.Equal(t, kafkawire.NotARequest, kind)
}
