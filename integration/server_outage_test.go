//go:build unix

package integration

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	kafkagoplain "github.com/segmentio/kafka-go/sasl/plain"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	franzplain "github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/klinktest"
)

var errDirectoryDown = errors.New("the directory is down")

// scriptedLogin is the answer to the next first login, or to the next renewal.
type scriptedLogin struct {
	renewal bool
	err     error
}

// scriptedPlain is PLAIN that gives the answers of its script in order, and takes every other login.
type scriptedPlain struct {
	mu     sync.Mutex
	script []scriptedLogin
	links  map[string]bool
}

func (*scriptedPlain) Name() string { return "PLAIN" }

func (s *scriptedPlain) Start(ctx context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if len(s.script) > 0 && s.script[0].renewal == s.links[link.Addr] {
		err, s.script = s.script[0].err, s.script[1:]
	}
	s.links[link.Addr] = true
	return plain.Server(func(context.Context, string, string) (bool, error) { return true, err }).Start(ctx, link)
}

func TestJavaRetriesAnOutageOfOurServerAndStopsAtARefusal(t *testing.T) {
	java := broker.LocalJava(t)
	mechanism := &scriptedPlain{links: map[string]bool{}, script: []scriptedLogin{
		{err: errDirectoryDown},
		{err: errDirectoryDown},
		{renewal: true, err: errDirectoryDown},
		{renewal: true, err: &authenticator.Refusal{Message: "the end of the script"}},
	}}
	server, err := klinktest.Start(klinktest.Options{
		OwnMechanisms: []authenticator.ServerMechanism{mechanism}, SessionLifetime: briefSession,
	})
	require.NoError(t, err)
	defer server.Close()
	settings := broker.Properties(server.Settings()).WithLogin(broker.Plain, broker.Alice)
	path := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(path, []byte(properties.Format(settings)), 0o600))

	reason, err := java.Run(testContext(t), "testdata/ListUntilRefused.java", "", path)
	require.NoError(t, err)
	assert.Regexp(t, `(?m)^the end of the script$`, reason) // Java's log shares the output.
}

func TestGoClientsOwnSASLTakesAnOutageOfOurServerAsTemporary(t *testing.T) {
	downAtFirst := func(t *testing.T) string {
		var calls atomic.Int32
		mechanism := plain.Server(func(context.Context, string, string) (bool, error) {
			if calls.Add(1) == 1 {
				return false, errDirectoryDown
			}
			return true, nil
		})
		server, err := klinktest.Start(klinktest.Options{
			Protocol: klinktest.SASLPlaintext, OwnMechanisms: []authenticator.ServerMechanism{mechanism},
		})
		require.NoError(t, err)
		t.Cleanup(func() { server.Close() })
		return server.Addr()
	}
	t.Run("franz-go", func(t *testing.T) {
		client, err := kgo.NewClient(kgo.SeedBrokers(downAtFirst(t)),
			kgo.SASL(franzplain.Auth{User: "alice", Pass: "secret"}.AsMechanism()))
		require.NoError(t, err)
		defer client.Close()
		_, err = kmsg.NewPtrMetadataRequest().RequestWith(testContext(t), client)
		assert.NoError(t, err)
	})
	t.Run("sarama", func(t *testing.T) {
		config := sarama.NewConfig()
		config.Net.SASL.Enable, config.Net.SASL.User, config.Net.SASL.Password = true, "alice", "secret"
		client, err := sarama.NewClient([]string{downAtFirst(t)}, config)
		require.NoError(t, err)
		client.Close()
	})
	t.Run("kafka-go", func(t *testing.T) {
		dialer := kafkago.Dialer{SASLMechanism: kafkagoplain.Mechanism{Username: "alice", Password: "secret"}}
		_, err := dialer.DialContext(testContext(t), "tcp", downAtFirst(t))
		code, _ := errors.AsType[kafkago.Error](err)
		assert.True(t, code.Temporary(), err)
	})
}
