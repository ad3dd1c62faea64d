//go:build unix

package integration

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/integration/broker"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

const unlisted = -1

// olderBroker is a layer that lowers one key's newest version in the first reply, and notes what is sent.
type olderBroker struct {
	transport.Layer
	key    kmsg.Key
	newest int16

	reply     []byte
	rewritten bool
	// sent has the key and version of each write, or "raw" for one without a login's correlation id.
	sent []string
}

// under returns a SASL_SSL stack with o between TLS and the login.
func (o *olderBroker) under(config klink.Config) selector.LinkOption {
	insert := func(lower transport.Layer, _ transport.Link) transport.Layer {
		o.Layer = lower
		return o
	}
	return selector.WithBuilder(channel.Stack(plaintext.New,
		ssl.Client(ssl.Config{TLS: config.TLS}), insert, sasl.Client(sasl.ClientConfig{Mechanism: config.SASL})))
}

func (o *olderBroker) Read(p []byte) (int, error) {
	for !o.rewritten {
		n, err := o.Layer.Read(p)
		if err != nil {
			return 0, err
		}
		o.reply = append(o.reply, p[:n]...)
		if len(o.reply) > 4 && len(o.reply) == 4+int(binary.BigEndian.Uint32(o.reply)) {
			if err := o.rewrite(); err != nil {
				return 0, err
			}
		}
	}
	if len(o.reply) == 0 {
		return o.Layer.Read(p)
	}
	n := copy(p, o.reply)
	o.reply = o.reply[n:]
	return n, nil
}

func (o *olderBroker) rewrite() error {
	const headerSize = 8 // the length and the correlation id
	var response kmsg.ApiVersionsResponse
	if err := response.ReadFrom(o.reply[headerSize:]); err != nil {
		return err
	}
	i := slices.IndexFunc(response.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == o.key.Int16()
	})
	if response.ApiKeys[i].MaxVersion = o.newest; o.newest == unlisted {
		response.ApiKeys = slices.Delete(response.ApiKeys, i, i+1)
	}
	o.reply, o.rewritten = response.AppendTo(o.reply[:headerSize]), true
	binary.BigEndian.PutUint32(o.reply, uint32(len(o.reply)-4))
	return nil
}

func (o *olderBroker) Write(p []byte) (int, error) {
	label := "raw"
	if len(p) >= 12 && string(p[8:11]) == "\x7f\xff\xff" {
		label = fmt.Sprintf("%d v%d", binary.BigEndian.Uint16(p[4:]), binary.BigEndian.Uint16(p[6:]))
	}
	o.sent = append(o.sent, label)
	return o.Layer.Write(p)
}

func TestEveryFormOfTheLoginIsServed(t *testing.T) {
	b := setUp(t)
	for _, test := range []struct {
		key              kmsg.Key
		newest           int16
		handshake, token string
	}{
		{kmsg.SASLHandshake, 0, "17 v0", "raw"},
		{kmsg.SASLAuthenticate, unlisted, "17 v0", "raw"},
		{kmsg.SASLAuthenticate, 0, "17 v1", "36 v0"},
		{kmsg.SASLAuthenticate, 1, "17 v1", "36 v1"},
		{kmsg.SASLAuthenticate, 2, "17 v1", "36 v2"},
	} {
		for _, mechanism := range broker.Alice.Mechanisms {
			t.Run(fmt.Sprintf("%s up to %d/%s", test.key.Name(), test.newest, mechanism), func(t *testing.T) {
				older := &olderBroker{key: test.key, newest: test.newest}
				config := klink.Config{TLS: b.TLS(), SASL: login(mechanism, broker.Alice)}
				newClient(t, config).served(b.Addr(broker.SASLSSL), older.under(config))
				assert.Equal(t, []string{"18 v0", test.handshake, test.token}, older.sent[:3])
			})
		}
	}
}

func TestAWrongPasswordInRawTokensIsAGuessFromTheClose(t *testing.T) {
	b := setUp(t)
	for _, mechanism := range broker.Alice.Mechanisms {
		older := &olderBroker{key: kmsg.SASLHandshake, newest: 0}
		config := klink.Config{
			TLS: b.TLS(), SASL: login(mechanism, broker.User{Name: broker.Alice.Name, Password: "wrong"}),
		}
		failure := newClient(t, config).refused(b.Addr(broker.SASLSSL), linkerr.BadCredentials, older.under(config))
		assert.Contains(t, failure.Hint, "a guess", mechanism)
		assert.True(t, failure.Retriable, mechanism)
	}
}
