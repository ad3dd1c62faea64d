package config_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// driver makes one attempt at a link each time that it is called, and closes a link that becomes ready.
type driver func() error

// eachDriver runs test under the dialer and under the selector. After a failure, the selector uses Reconnect.
func eachDriver(t *testing.T, test func(t *testing.T, newDriver func(cfg klink.Config, addr string) driver)) {
	t.Run("dialer", func(t *testing.T) {
		leaktest.Check(t)
		test(t, func(cfg klink.Config, addr string) driver {
			dialer, err := klink.NewDialer(cfg)
			require.NoError(t, err)
			return func() error {
				conn, err := dialer.DialContext(t.Context(), "tcp", addr)
				if err != nil {
					return err
				}
				return conn.Close()
			}
		})
	})
	t.Run("selector", func(t *testing.T) {
		leaktest.Check(t)
		test(t, func(cfg klink.Config, addr string) driver { return selectorDriver(t, cfg, addr) })
	})
}

func selectorDriver(t *testing.T, cfg klink.Config, addr string) driver {
	sel, err := klink.NewSelector(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { sel.Close() })
	var ended []selector.Disconnect
	return func() error {
		if len(ended) == 0 {
			require.NoError(t, sel.Connect("a", addr))
		} else if err := sel.Reconnect(ended[0]); err != nil {
			return err
		}
		for {
			got, err := sel.Poll(t.Context(), time.Minute)
			require.NoError(t, err)
			if ended = append(ended[:0], got.Disconnected...); len(ended) > 0 {
				return ended[0].Err
			} else if len(got.Ready) > 0 {
				return sel.CloseLink("a")
			}
		}
	}
}

// cluster is a broker and a token endpoint that take one secret, which the test can change.
type cluster struct {
	*klinktest.Server
	tokenURL string
	secret   atomic.Pointer[string]
}

func startCluster(t *testing.T, first string) *cluster {
	c := &cluster{}
	c.secret.Store(&first)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != *c.secret.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":%q}`, *c.secret.Load())
	}))
	t.Cleanup(endpoint.Close)
	c.tokenURL = endpoint.URL
	c.Server = startBroker(t, plain.Server(func(_ context.Context, _, password string) (bool, error) {
		return password == *c.secret.Load(), nil
	}), oauthbearer.Server(func(_ context.Context, token string, _ map[string]string) (authenticator.Identity, error) {
		if token != *c.secret.Load() {
			return authenticator.Identity{}, assert.AnError
		}
		return authenticator.Identity{Principal: "alice"}, nil
	}), changingSCRAM{&c.secret})
	return c
}

type changingSCRAM struct{ password *atomic.Pointer[string] }

func (changingSCRAM) Name() string { return string(scram.HashSHA256) }

func (s changingSCRAM) Start(ctx context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	users := scram.Users(scram.HashSHA256, map[string]string{"alice": *s.password.Load()})
	return scram.Server(scram.HashSHA256, users).Start(ctx, link)
}

func startBroker(t *testing.T, mechanisms ...authenticator.ServerMechanism) *klinktest.Server {
	server, err := klinktest.Start(klinktest.Options{
		Protocol: klinktest.SASLPlaintext, OwnMechanisms: mechanisms, FailureDelay: -1,
	})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

// secretLocations has files, by name, in which {secret} is the secret and {dir} their directory.
var secretLocations = map[string]map[string]string{
	"PLAIN in the settings": {"settings": "sasl.mechanism=PLAIN\nsasl.username=alice\nsasl.password={secret}"},
	"SCRAM in the settings": {
		"settings": "sasl.mechanism=SCRAM-SHA-256\n" + jaasLine + `username=alice password="{secret}";`,
	},
	"JAAS file": {
		"settings": "sasl.mechanism=PLAIN",
		"jaas":     "KafkaClient { " + plainModule + `username=alice password="{secret}"; };`,
	},
	"provider": {
		"settings": "sasl.mechanism=PLAIN\nsasl.username=alice\nsasl.password=${dir:{dir}:secret}",
		"secret":   "{secret}",
	},
	"token file": {
		"settings": "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=file:{dir}/token",
		"token":    "{secret}",
	},
	"OAuth client secret": {"secret": "{secret}", "settings": "sasl.mechanism=OAUTHBEARER\n" +
		"sasl.oauthbearer.token.endpoint.url={url}\n" +
		"sasl.oauthbearer.client.id=alice\nsasl.oauthbearer.client.secret=${dir:{dir}:secret}"},
}

// mount writes the files with a secret, and returns their settings and a function that writes another secret.
func (c *cluster) mount(t *testing.T, files map[string]string, first string) (klink.Config, func(secret string)) {
	dir := tempDir(t)
	rewrite := func(secret string) {
		for name, content := range files {
			if name == "settings" {
				content = providers + "security.protocol=SASL_PLAINTEXT\n" + content
			}
			placeholders := strings.NewReplacer("{secret}", secret, "{dir}", dir, "{url}", c.tokenURL)
			writeIn(t, dir, name, placeholders.Replace(content))
		}
	}
	rewrite(first)
	options := []config.Option{oauth.Option()}
	if files["jaas"] != "" {
		options = append(options, config.WithJAASFile(dir+"/jaas"))
	}
	cfg, err := config.Load(dir+"/settings", options...)
	require.NoError(t, err)
	return cfg, rewrite
}

func TestARotationIsRetriedUntilOurFileHasTheNewSecret(t *testing.T) {
	for name, files := range secretLocations {
		t.Run(name, func(t *testing.T) {
			eachDriver(t, func(t *testing.T, newDriver func(klink.Config, string) driver) {
				c := startCluster(t, "old-one")
				cfg, rewrite := c.mount(t, files, "old-one")
				connect := newDriver(cfg, c.Addr())
				require.NoError(t, connect())

				c.secret.Store(new("new-one"))
				assert.True(t, linkerr.IsRetriable(connect()), "the broker has learnt the new secret first")
				rewrite("new-")
				assert.True(t, linkerr.IsRetriable(connect()), "half of it has been written")
				rewrite("new-one")
				assert.NoError(t, connect())
			})
		})
	}
}

func TestASecretThatHasNeverWorkedIsFinal(t *testing.T) {
	for name, files := range secretLocations {
		t.Run(name, func(t *testing.T) {
			eachDriver(t, func(t *testing.T, newDriver func(klink.Config, string) driver) {
				c := startCluster(t, "right")
				cfg, _ := c.mount(t, files, "wrong")
				err := newDriver(cfg, c.Addr())()
				require.Error(t, err)
				assert.False(t, linkerr.IsRetriable(err))
			})
		})
	}
}

func TestOnlyASecretThatCanChangeIsRetried(t *testing.T) {
	fromCode := func(context.Context) (string, string, error) { return "alice", "old", nil }
	static, err := oauthbearer.New(oauthbearer.Config{Source: oauthbearer.Static("old")})
	require.NoError(t, err)
	eachDriver(t, func(t *testing.T, newDriver func(klink.Config, string) driver) {
		for i, test := range []struct {
			mechanism authenticator.Mechanism
			retriable bool
		}{
			{plain.From(fromCode), true}, {scram.From(scram.HashSHA256, fromCode), true},
			{plain.New("alice", "old"), false}, {scram.SHA256("alice", "old"), false}, {static, false},
			{read(t, usePlain+"sasl.username=alice\nsasl.password=old").SASL, false},
		} {
			c := startCluster(t, "old")
			connect := newDriver(klink.Config{SASL: test.mechanism, AllowCleartext: true}, c.Addr())
			require.NoError(t, connect())
			c.secret.Store(new("new"))
			err := connect()
			require.ErrorIs(t, err, linkerr.BadCredentials)
			assert.Equal(t, test.retriable, linkerr.IsRetriable(err), i)
		}
	})
}

func TestAnEmptyPasswordFromAFunctionIsRetriedOnceTheFunctionHasWorked(t *testing.T) {
	eachDriver(t, func(t *testing.T, newDriver func(klink.Config, string) driver) {
		c := startCluster(t, "old")
		from := plain.From(func(context.Context) (string, string, error) { return "alice", *c.secret.Load(), nil })
		connect := newDriver(klink.Config{SASL: from, AllowCleartext: true}, c.Addr())
		require.NoError(t, connect())
		c.secret.Store(new(""))
		assert.True(t, linkerr.IsRetriable(connect()))
	})
}

func TestReconnectStopsWaitingWhenTheSecretChanges(t *testing.T) {
	leaktest.Check(t)
	c := startCluster(t, "old")
	cfg, rewrite := c.mount(t, secretLocations["provider"], "old")
	cfg.ReconnectBackoff = time.Hour
	sel, err := klink.NewSelector(cfg)
	require.NoError(t, err)
	defer sel.Close()
	await := func() selector.Results {
		for {
			got, err := sel.Poll(t.Context(), time.Minute)
			require.NoError(t, err)
			if len(got.Ready)+len(got.Disconnected) > 0 {
				return got
			}
		}
	}
	require.NoError(t, sel.Connect("worked", c.Addr()))
	require.Len(t, await().Ready, 1)
	c.secret.Store(new("new"))
	require.NoError(t, sel.Connect("first refusal", c.Addr()))
	require.Len(t, await().Disconnected, 1)

	require.NoError(t, sel.Connect("a", c.Addr()))
	require.NoError(t, sel.Reconnect(await().Disconnected[0]))
	rewrite("new")
	require.Equal(t, []selector.Event{{ID: "a"}}, await().Ready)

	// Closing a link that waits must end its watch: the leak check would find the goroutine.
	c.secret.Store(new("newer"))
	for _, id := range []string{"b", "c"} {
		require.NoError(t, sel.Connect(id, c.Addr()))
		require.NoError(t, sel.Reconnect(await().Disconnected[0]))
	}
}

func TestAHalfWrittenTrustStoreIsRetried(t *testing.T) {
	eachDriver(t, func(t *testing.T, newDriver func(klink.Config, string) driver) {
		server, err := klinktest.Start(klinktest.Options{Protocol: klinktest.SSL})
		require.NoError(t, err)
		t.Cleanup(func() { server.Close() })
		dir, firstBlock := tempDir(t), string(tlstest.NewCA(t, "other").PEM())
		cfg := read(t, useTLS+"ssl.truststore.location="+writeIn(t, dir, "ca.pem", firstBlock))
		assert.False(t, linkerr.IsRetriable(newDriver(cfg, server.Addr())()), "it has never worked")

		connect := newDriver(cfg, server.Addr())
		for range 2 {
			writeIn(t, dir, "ca.pem", firstBlock+string(server.CA().PEM()))
			require.NoError(t, connect())
			writeIn(t, dir, "ca.pem", firstBlock)
			err := connect()
			require.ErrorIs(t, err, linkerr.UnknownCA)
			require.True(t, linkerr.IsRetriable(err))
		}
	})
}

func TestARefusedCertificateIsRetriedOnceTheKeyStoreHasWorked(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		eachDriver(t, func(t *testing.T, newDriver func(klink.Config, string) driver) {
			// The login makes a TLS 1.3 client wait for the server to accept or refuse its certificate.
			server, err := klinktest.Start(klinktest.Options{RequireClientCert: true})
			require.NoError(t, err)
			t.Cleanup(func() { server.Close() })
			dir, stranger := tempDir(t), tlstest.NewCA(t, "other").Authority
			cfg := server.Config()
			cfg.TLS.MaxVersion = version
			keyFile := writeIn(t, dir, "key.pem", identityFrom(t, stranger))
			cfg.Stores, err = certs.Open(certs.Config{KeyStore: certs.Source{Path: keyFile}})
			require.NoError(t, err)
			err = newDriver(cfg, server.Addr())()
			require.ErrorIs(t, err, linkerr.ClientCertRefused)
			assert.False(t, linkerr.IsRetriable(err), "it has never worked")

			writeIn(t, dir, "key.pem", identityFrom(t, server.CA()))
			connect := newDriver(cfg, server.Addr())
			require.NoError(t, connect())
			writeIn(t, dir, "key.pem", identityFrom(t, stranger))
			err = connect()
			require.ErrorIs(t, err, linkerr.ClientCertRefused)
			assert.True(t, linkerr.IsRetriable(err))
		})
	}
}

// refusing refuses the first message of a login, with a reason that its function derives from the message.
type refusing struct {
	name   string
	reason func(message string) string
}

func (r refusing) Name() string { return r.name }

func (r refusing) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	return authenticator.ServerExchangeFunc(func(
		_ context.Context, message []byte,
	) ([]byte, *authenticator.Identity, error) {
		return nil, nil, &authenticator.Refusal{Message: r.reason(string(message))}
	}), nil
}

func TestAServersTextNeverGivesThePasswordAway(t *testing.T) {
	const (
		password = `Tr0ub4"dor&é\3-horse`
		stock    = "Authentication failed: Invalid username or password"
	)
	asJSON, _ := json.Marshal(password)
	says := func(text string) func(string) string { return func(string) string { return text } }
	eachDriver(t, func(t *testing.T, newDriver func(klink.Config, string) driver) {
		detail := func(mechanism authenticator.Mechanism, reason func(string) string) string {
			server := startBroker(t, refusing{mechanism.Name(), reason})
			err := newDriver(klink.Config{SASL: mechanism, AllowCleartext: true}, server.Addr())()
			require.ErrorIs(t, err, linkerr.BadCredentials)
			return linkerr.From(err, "").Err.Error()
		}
		const none = "the server answered with error 58"
		for name, reason := range map[string]func(string) string{
			"as it is":   says("wrong password " + password),
			"cut short":  says("wrong password " + password[:12] + "..."),
			"upper case": says(strings.ToUpper(password)),
			"JSON":       says(string(asJSON)),
			"message":    func(message string) string { return fmt.Sprintf("cannot take %q", message) },
			"base64":     func(message string) string { return base64.StdEncoding.EncodeToString([]byte(message)) },
			"hex":        func(message string) string { return hex.EncodeToString([]byte(message)) },
		} {
			assert.Equal(t, none, detail(plain.New("alice", password), reason), name)
		}
		assert.Equal(t, none,
			detail(scram.DelegationToken(scram.HashSHA256, "id", password), says("its HMAC is "+password)))
		assert.Equal(t, none, detail(plain.New("alice", "locked"), says("the account is locked")),
			"a gap would show the word")
		assert.Equal(t, "the server says: the account is locked",
			detail(plain.New("alice", password), says("the account is locked")))
		for _, weak := range []string{"password", "username", "d", password} {
			assert.Equal(t, "the server says: "+stock, detail(plain.New("alice", weak), says(stock)))
		}
	})
}
