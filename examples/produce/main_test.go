package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const version = 7

// answerProduce gives offset 41 to the record "hello", and refuses any other record as too large.
func answerProduce(_ context.Context, request klinktest.Request) ([]byte, error) {
	result := kmsg.ProduceResponseTopicPartition{BaseOffset: 41}
	if !bytes.Contains(request.Payload, []byte("hello")) {
		result.ErrorCode = 10
	}
	response := kmsg.ProduceResponse{
		Version: version,
		Topics:  []kmsg.ProduceResponseTopic{{Partitions: []kmsg.ProduceResponseTopicPartition{result}}},
	}
	correlationID := request.Payload[4:8]
	return response.AppendTo(correlationID), nil
}

func TestProduce(t *testing.T) {
	leaktest.Check(t)
	server, err := klinktest.Start(klinktest.Options{
		Topics: []string{"orders"}, Handler: answerProduce,
		APIVersions: []transport.APIVersion{{Key: int16(kmsg.Produce), Max: version}},
	})
	require.NoError(t, err)
	defer server.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, server.CA().PEM(), 0o600))
	user, password := server.Credentials()
	send := func(password, topic, value string) (int64, error) {
		config, err := secureConfig(caFile, "SCRAM-SHA-256", user, password)
		require.NoError(t, err)
		return produce(config, server.Addr(), topic, []byte(value))
	}

	offset, err := send(password, "orders", "hello")
	require.NoError(t, err)
	assert.EqualValues(t, 41, offset)

	_, err = send(password, "orders", "other")
	assert.EqualError(t, err, `topic "orders": the record is too large (Kafka error 10)`)
	_, err = send(password, "absent", "hello")
	assert.EqualError(t, err, `topic "absent": it does not exist (Kafka error 3)`)
	_, err = send("wrong", "orders", "hello")
	assert.ErrorIs(t, err, linkerr.BadCredentials)
}
