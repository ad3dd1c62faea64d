// Package relay has what the benchmark of `klink proxy` needs: a cheap fake broker, clients, and the blind relay that
// the proxy is compared with.
package relay

import (
	"bufio"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/bench/internal/workload"
)

const (
	// These are the newest versions that name topics, and whose replies can name brokers.
	produceVersion = 12
	fetchVersion   = 16

	// fetchPartitions share the records of a Fetch reply, so that the proxy has some to walk over.
	fetchPartitions = 16
	fetchSize       = 1 << 20
)

// replies has the body that the broker gives for each API, after the correlation id.
var replies = map[kmsg.Key][]byte{
	// The broker offers only version 0 of Metadata, which the proxy sends on its own behalf.
	kmsg.ApiVersions: (&kmsg.ApiVersionsResponse{Version: 4, ApiKeys: []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: kmsg.Metadata.Int16()}, {ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 4},
	}}).AppendTo(nil),
	kmsg.Metadata: new(kmsg.MetadataResponse).AppendTo(nil),
	kmsg.Produce:  produceReply().AppendTo(noTags()),
	kmsg.Fetch:    fetchReply().AppendTo(noTags()),
}

func noTags() []byte { return []byte{0} }

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It cannot fail.
	return data
}

func produceReply() *kmsg.ProduceResponse {
	partitions := []kmsg.ProduceResponseTopicPartition{kmsg.NewProduceResponseTopicPartition()}
	return &kmsg.ProduceResponse{
		Version: produceVersion, Topics: []kmsg.ProduceResponseTopic{{Topic: "bench", Partitions: partitions}},
	}
}

func fetchReply() *kmsg.FetchResponse {
	var topic kmsg.FetchResponseTopic
	for range fetchPartitions {
		partition := kmsg.NewFetchResponseTopicPartition()
		partition.RecordBatches = randomBytes(fetchSize / fetchPartitions)
		topic.Partitions = append(topic.Partitions, partition)
	}
	return &kmsg.FetchResponse{Version: fetchVersion, Topics: []kmsg.FetchResponseTopic{topic}}
}

// ServeBroker answers each request with a fixed reply, until listener is closed. A link ends with its peer.
func ServeBroker(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go answer(conn)
	}
}

func answer(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	var start [workload.HeaderSize + 8]byte // the length, the key, the version and the correlation id
	var reply []byte
	for {
		if _, err := io.ReadFull(in, start[:]); err != nil {
			return
		}
		if _, err := in.Discard(int(binary.BigEndian.Uint32(start[:])) - 8); err != nil {
			return
		}
		body := replies[kmsg.Key(binary.BigEndian.Uint16(start[4:]))]
		reply = binary.BigEndian.AppendUint32(reply[:0], uint32(4+len(body)))
		reply = append(append(reply, start[8:]...), body...)
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}
