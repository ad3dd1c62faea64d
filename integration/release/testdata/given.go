// Package given has the names that the manual's fragments may use without introducing them. Our own packages
// and the standard library's need no import, here or there.
package given

import (
	"crypto/rand"

	"github.com/IBM/sarama"
	kafka "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/oauth2"

	"github.com/klink/klink/integration/broker"
)

var (
	ctx       context.Context
	err       error
	t         *testing.T
	cfg       klink.Config
	sel       *selector.Selector
	dialer    *klink.Dialer
	tlsConfig *tls.Config
	identity  []tls.Certificate
	listener  net.Listener
	request   []byte

	serverConfig klink.ServerConfig

	path, password, clientID, secret string
)

// The reader's own code.
var (
	handle      func(from string, payload []byte)
	retry       func(id string, err error)
	newAPIKey   func(key string) authenticator.Mechanism
	lookup      func(ctx context.Context, user string) (scram.Credential, bool, error)
	validate    func(ctx context.Context, token string, extensions map[string]string) (authenticator.Identity, error)
	verify      func(ctx context.Context, token string) (struct {
		Subject string
		Expiry  time.Time
	}, error)
	directory interface {
		Lookup(ctx context.Context, name string) (string, error)
	}
)
