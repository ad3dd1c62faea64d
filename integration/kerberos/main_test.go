// Package kerberos tests GSSAPI against a real broker and MIT's KDC.
package kerberos

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/gssapi"
	"github.com/klink/klink/integration/broker"
)

const (
	realm = "KLINK.TEST"
	// trustedRealm's users can get tickets in realm.
	trustedRealm = "USERS.TEST"
	granter      = "krbtgt/" + realm + "@" + realm
	server       = "kafka/" + broker.Host + "@" + realm

	mainListener  = "KRB"
	renewListener = "RENEW"

	loginModule = "com.sun.security.auth.module.Krb5LoginModule required "
	// testTimeout is reached only by a test that is failing.
	testTimeout = time.Minute
)

// brokerKrb5Conf lets the broker accept RC4. On Java 17, allow_weak_crypto is enough. On Java 21 and 25 it only
// makes RC4 available, and a ticket with an RC4 session key is refused unless permitted_enctypes lists that type.
const brokerKrb5Conf = `[libdefaults]
default_realm = ` + realm + `
dns_lookup_kdc = false
allow_weak_crypto = true
permitted_enctypes = aes256-cts-hmac-sha1-96 aes128-cts-hmac-sha1-96 ` +
	`aes256-cts-hmac-sha384-192 aes128-cts-hmac-sha256-128 rc4-hmac
`

var (
	kafka broker.Shared
	kdc   *broker.KDC

	// keyTypes each have a service of that name, and a listener.
	keyTypes = map[string]string{
		"aes128": "aes128-cts-hmac-sha1-96", "sha256": "aes128-cts-hmac-sha256-128",
		"sha384": "aes256-cts-hmac-sha384-192", "rc4": "rc4-hmac",
	}
)

func TestMain(m *testing.M) {
	os.Exit(broker.RunWithKDC([]string{realm, trustedRealm}, func(started *broker.KDC) (int, error) {
		kdc = started
		if err := configure(); err != nil {
			return 0, err
		}
		return kafka.Run(m), nil
	}))
}

func configure() error {
	keytab := kdc.Path("kafka.keytab")
	errs := []error{
		os.Setenv("KRB5_CONFIG", kdc.Krb5Conf), os.Setenv("KRB5CCNAME", kdc.Path("none")),
		addPrincipal(server, keytab, "aes256-cts"),
	}
	listeners := []broker.Listener{listener(mainListener, "kafka"), listener(renewListener, "kafka")}
	listeners[1].Settings["gssapi.connections.max.reauth.ms"] = "2000"
	for service, keyType := range keyTypes {
		name := service + "/" + broker.Host + "@" + realm
		errs = append(errs, addPrincipal(name, keytab, keyType),
			admin(realm, "setstr", name, "session_enctypes", keyType))
		listeners = append(listeners, listener(strings.ToUpper(service), service))
	}
	for _, side := range []string{realm, trustedRealm} {
		errs = append(errs, admin(side, "addprinc", "-pw", "test-only", "krbtgt/"+realm+"@"+trustedRealm))
	}
	keys, err := os.ReadFile(keytab)
	kafka.Config = broker.Config{
		Listeners: listeners,
		Settings:  map[string]string{"sasl.kerberos.principal.to.local.rules": "RULE:[1:$1](mapped.*),DEFAULT"},
		Files: map[string][]byte{
			"kafka.keytab": keys,
			"krb5.conf":    []byte(brokerKrb5Conf),
		},
		JVMOptions: []string{"-Djava.security.krb5.conf=" + broker.Dir + "/krb5.conf"},
	}
	return errors.Join(append(errs, err)...)
}

// listener has isInitiator=false, so that the broker needs its keytab alone and never calls the KDC.
func listener(name, service string) broker.Listener {
	jaas := fmt.Sprintf(`%suseKeyTab=true storeKey=true isInitiator=false keyTab="%s/kafka.keytab" `+
		`serviceName=%q principal="%[3]s/%s@%s";`,
		loginModule, broker.Dir, service, broker.Host, realm)
	return broker.Listener{
		Name: name, Protocol: broker.ProtocolSASLSSL, Mechanisms: []broker.Mechanism{"GSSAPI"},
		Settings: map[string]string{"gssapi.sasl.jaas.config": jaas},
	}
}

func admin(realm string, command ...string) error {
	return kdc.Run("kadmin.local", append([]string{"-r", realm}, command...)...)
}

func addPrincipal(name, keytab, keyTypes string, options ...string) error {
	_, realm, _ := strings.Cut(name, "@")
	return errors.Join(admin(realm, slices.Concat([]string{"addprinc", "-randkey"}, options, []string{name})...),
		admin(realm, "ktadd", "-k", keytab, "-e", keyTypes, name))
}

// newUser has a name of its own, so that the KDC's counts for it are the test's.
func newUser(t *testing.T, options ...string) gssapi.Config {
	return newUserOf(t, "user", realm, "aes256-cts,aes128-cts", append([]string{"+requires_preauth"}, options...)...)
}

func newUserOf(t *testing.T, prefix, realm, keyTypes string, options ...string) gssapi.Config {
	kafka.Get(t) // Starting the broker takes longer than some tickets last.
	user := gssapi.Config{
		Principal: prefix + rand.Text() + "@" + realm, Keytab: filepath.Join(t.TempDir(), "user.keytab"),
	}
	require.NoError(t, addPrincipal(user.Principal, user.Keytab, keyTypes, options...))
	return user
}

func kinit(t *testing.T, user gssapi.Config, cache string, options ...string) {
	args := slices.Concat([]string{"-c", cache, "-k", "-t", user.Keytab}, options, []string{user.Principal})
	require.NoError(t, kdc.Run("kinit", args...))
}

func issued(t *testing.T, user gssapi.Config, server string) int {
	count, err := kdc.Issued(user.Principal, server)
	require.NoError(t, err)
	return count
}

// krb5Conf returns a copy of the KDC's krb5.conf that starts with text. The first value of a setting is the one used.
func krb5Conf(t *testing.T, text string) string {
	return write(t, text+"\ninclude "+kdc.Krb5Conf+"\n")
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// client dials one broker with one mechanism.
type client struct {
	t      *testing.T
	broker *broker.Broker
	dialer *klink.Dialer
}

func newClient(t *testing.T, login gssapi.Config) client {
	mechanism, err := gssapi.New(login)
	require.NoError(t, err)
	return clientOf(t, klink.Config{SASL: mechanism})
}

func clientOf(t *testing.T, cfg klink.Config) client {
	b := kafka.Get(t)
	cfg.TLS, cfg.SetupTimeout = b.TLS(), testTimeout
	dialer, err := klink.NewDialer(cfg)
	require.NoError(t, err)
	return client{t, b, dialer}
}

func (c client) dial(listener string) (net.Conn, error) {
	conn, err := c.dialer.DialContext(c.t.Context(), "tcp", c.broker.Addr(listener))
	if err != nil {
		return nil, err
	}
	c.t.Cleanup(func() { conn.Close() })
	return conn, conn.SetDeadline(time.Now().Add(testTimeout))
}

func (c client) logIn(listener string) error {
	conn, err := c.dial(listener)
	if err != nil {
		return err
	}
	return askMetadata(conn)
}

// askMetadata makes a request that the broker answers only within a session.
func askMetadata(conn net.Conn) error {
	request := kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.MetadataRequest{Version: 8}, 1)
	if _, err := conn.Write(request); err != nil {
		return err
	}
	var length int32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, conn, int64(length))
	return err
}
