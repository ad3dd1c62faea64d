package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metadataVersion = 12
	lengthSize      = 4
	// replyHeaderSize is a correlation id and an empty list of tags.
	replyHeaderSize = 5
)

// linker is a client that opens one link after another.
type linker interface {
	// link dials, logs in, has Metadata for the topic answered, and closes the link.
	link() error
	Close() error
}

var linkers = map[Client]func(Target) (linker, error){
	Selector:    newSelectorLinker,
	Dialer:      newDialerLinker,
	Franz:       newFranzLinker,
	Sarama:      newSaramaLinker,
	TunedSarama: newTunedSaramaLinker,
}

var errNoTopic = errors.New("the reply to Metadata does not describe the topic")

func (t Target) question() *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: metadataVersion, Topics: []kmsg.MetadataRequestTopic{{Topic: &t.Topic}}}
}

// questionFrame is encoded for each link, as the peers' requests are.
func (t Target) questionFrame() []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, t.question(), 1)
}

func checkAnswer(answer *kmsg.MetadataResponse) error {
	if len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) == 0 {
		return errNoTopic
	}
	return nil
}

func checkAnswerPayload(payload []byte) error {
	answer := kmsg.MetadataResponse{Version: metadataVersion}
	if err := answer.ReadFrom(payload[min(replyHeaderSize, len(payload)):]); err != nil {
		return fmt.Errorf("read the reply to Metadata: %w", err)
	}
	return checkAnswer(&answer)
}
