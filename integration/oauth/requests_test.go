package oauth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/integration/broker"
)

const (
	// oddSecret has what Java's and Go's URL-encoders treat differently, and what they must encode.
	oddSecret = "a+b/c=~*& %41"
	oddScope  = "https://ns.example.com/.default a+b~*"
	template  = `{"header":{"kid":"k1","alg":"none","typ":"x"},"payload":{"sub":"templated","exp":1,"roles":["a"]}}`
)

var strimziClient = broker.Artifact{Group: "io.strimzi", Name: "kafka-oauth-client", Version: "0.18.1"}

// comparison is a settings file for both klink and another client.
type comparison struct {
	// A leading dot in lines is short for "sasl.oauthbearer.". {url} stands for the endpoint.
	lines []string
	// signer has signed the request's assertion, which is then compared by content.
	signer crypto.Signer
	// equate removes a difference between bodies that no endpoint can act on.
	equate func(body string) string

	name, path string
}

func sortFields(body string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(body, "&")), "&")
}

func decodeFields(body string) string {
	fields, err := url.ParseQuery(body)
	return fmt.Sprint(fields, err)
}

// writeFiles gives each file its own path at the endpoint.
func writeFiles(t *testing.T, endpoint *recorder, cases map[string]comparison) (written []comparison, paths []string) {
	for name, c := range cases {
		text := "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n" + strings.Join(c.lines, "\n") + "\n"
		text = strings.NewReplacer("\n.", "\nsasl.oauthbearer.", "{url}", endpoint.URL+"/"+name).Replace(text)
		c.name, c.path = name, write(t, text)
		written, paths = append(written, c), append(paths, c.path)
	}
	return written, paths
}

// check compares klink's request with the one that the other client has made. It returns klink's token and extensions.
func (c comparison) check(t *testing.T, endpoint *recorder) string {
	theirs := endpoint.next(t, c.name)
	cfg, err := config.Load(c.path, oauth.Option())
	require.NoError(t, err)
	exchange, err := cfg.SASL.Start(t.Context(), authenticator.Link{Encrypted: true})
	require.NoError(t, err)
	message, _, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	ours := endpoint.next(t, c.name)
	if c.signer != nil {
		theirs = theirs.withAssertionDecoded(t, c.signer.Public())
		ours = ours.withAssertionDecoded(t, c.signer.Public())
	}
	if c.equate != nil {
		theirs.Body, ours.Body = c.equate(theirs.Body), c.equate(ours.Body)
	}
	t.Logf("%+v", theirs)
	assert.Equal(t, theirs, ours)
	_, sent, _ := strings.Cut(string(message), "Bearer ")
	return strings.TrimSpace(strings.ReplaceAll(sent, "\x01", " "))
}

func pkcs8(t *testing.T, key crypto.Signer) []byte {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return der
}

func writeKey(t *testing.T, key crypto.Signer) string {
	return write(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8(t, key)})))
}

// writeEncryptedKey has OpenSSL encrypt the key with the passphrase "hunter2".
func writeEncryptedKey(t *testing.T, key crypto.Signer, scheme ...string) string {
	args := append([]string{"pkcs8", "-topk8", "-passout", "pass:hunter2", "-in", writeKey(t, key)}, scheme...)
	encrypted, err := exec.CommandContext(t.Context(), broker.NeedProgram(t, "openssl"), args...).Output()
	require.NoError(t, err)
	return write(t, string(encrypted))
}

func kafkaCases(t *testing.T) map[string]comparison {
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	with := func(options string, lines ...string) []string {
		return append(lines, "sasl.login.callback.handler.class="+javaPackage+"OAuthBearerLoginCallbackHandler",
			".token.endpoint.url={url}", "sasl.jaas.config="+loginModule+options+";")
	}
	const (
		id, scope   = ".client.credentials.client.id=a b", ".scope=" + oddScope
		secret      = ".client.credentials.client.secret=" + oddSecret
		jwtBearer   = ".jwt.retriever.class=" + javaPackage + "JwtBearerJwtRetriever"
		key, issuer = ".assertion.private.key.file=", ".assertion.claim.iss=issuer"
	)
	file := ".assertion.file=" + write(t, signed("provider", testTimeout)+"\n")
	return map[string]comparison{
		"secret":         {lines: with("", id, secret+"  ", scope)},
		"secret-encoded": {lines: with("", id, secret, scope, ".header.urlencode=true")},
		"raw-scope":      {lines: with("", id, secret, ".scope=a%20b&audience=c")},
		"jaas":           {lines: with(`clientId=" a " clientSecret=" b+\\n" scope=" s " extension_a="b"`)},
		"blank-scope":    {lines: with(`clientId=a clientSecret=b scope=" "`)},
		"file":           {lines: with("", file, id, scope, secret, issuer)},
		"file-no-id":     {lines: with("scope=s", file)},
		"grant-file":     {lines: with("scope=unread", jwtBearer, file, id)},
		"key-no-issuer":  {lines: with("", id, secret, key+writeKey(t, signingKey))},
		"signed":         {signer: signingKey, lines: with("", id, secret, issuer, key+writeKey(t, signingKey))},
		"bare-key": {signer: signingKey, lines: with("", issuer,
			key+write(t, base64.StdEncoding.EncodeToString(pkcs8(t, signingKey))))},
		"encrypted-key": {signer: signingKey, lines: with("", issuer, ".assertion.private.key.passphrase=hunter2",
			key+writeEncryptedKey(t, signingKey, "-v1", "PBE-SHA1-3DES"))},
		"grant-signed": {signer: ecKey, lines: with("", jwtBearer, scope, issuer, key+writeKey(t, ecKey),
			".assertion.algorithm=ES256", ".assertion.claim.sub=subject", ".assertion.claim.aud=audience",
			".assertion.claim.exp.seconds=90", ".assertion.claim.nbf.seconds=0", ".assertion.claim.jti.include=true",
			".assertion.template.file="+write(t, template))},
	}
}

func strimziCases(t *testing.T, endpoint *recorder) map[string]comparison {
	trust := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw})))
	// The options are pairs of a name and a value. Strimzi orders the fields differently from Kafka.
	with := func(options ...string) comparison {
		jaas := "sasl.jaas.config=" + loginModule
		for pair := range slices.Chunk(append(options, "token.endpoint.uri", "{url}", "client.id", "a b",
			"ssl.truststore.location", trust, "ssl.truststore.type", "PEM"), 2) {
			jaas += fmt.Sprintf(" oauth.%s=%q", pair[0], pair[1])
		}
		const handler = "sasl.login.callback.handler.class=" +
			"io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler"
		return comparison{lines: []string{handler, jaas + ";"}, equate: sortFields}
	}
	const user, password = "password.grant.username", "password.grant.password"
	// Each request that sends an audience has this one.
	t.Setenv("OAUTH_AUDIENCE", "from the environment")
	return map[string]comparison{
		"secret":         with("client.secret", " "+oddSecret, "scope", oddScope, "audience", "a"),
		"extension":      with("client.secret", "s", "sasl.extension.a", "b"),
		"grant-type":     with("client.secret", "s", "client.credentials.grant.type", "x:y"),
		"no-accept":      with("client.secret", "s", "include.accept.header", "no"),
		"secret-first":   with("client.secret", "s", "client.assertion", "unsent"),
		"assertion":      with("client.assertion", "a.b+c", "scope", oddScope),
		"assertion-file": with("client.assertion", "unsent", "client.assertion.location", write(t, "filed")),
		"assertion-type": with("client.assertion", "a", "client.assertion.type", "urn:saml"),
		"password":       with(user, "al ice", password, oddSecret, "client.secret", "s", "scope", "a"),
		"no-secret":      with(user, "alice", password, "p"),
		"refresh":        with("refresh.token", oddSecret, "client.secret", "s", user, "unsent", password, "p"),
		"refresh-file":   with("refresh.token", "unsent", "refresh.token.location", write(t, "filed"), "scope", "a b"),
	}
}

func compareWithJava(t *testing.T, endpoint *recorder, cases map[string]comparison) {
	written, paths := writeFiles(t, endpoint, cases)
	output, err := broker.LocalJava(t, strimziClient).Run(t.Context(), "testdata/FetchTokens.java", "", paths...)
	require.NoError(t, err)
	var sent []string
	for line := range strings.Lines(output) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), "sent "); ok {
			sent = append(sent, rest)
		}
	}
	require.Len(t, sent, len(written))
	for i, c := range written {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, sent[i], c.check(t, endpoint)) })
	}
}

func TestRequestsMatchKafkas(t *testing.T) {
	endpoint := newRecorder(t)
	endpoint.Start()
	compareWithJava(t, endpoint, kafkaCases(t))
}

func TestRequestsMatchStrimzis(t *testing.T) {
	endpoint := newRecorder(t)
	endpoint.StartTLS()
	compareWithJava(t, endpoint, strimziCases(t, endpoint))
}

func TestRequestsMatchLibrdkafkas(t *testing.T) {
	python, endpoint := broker.LocalPython(t), newRecorder(t)
	endpoint.Start()
	// Every file names the endpoint, so that azure_imds never asks its default address.
	with := func(lines ...string) []string { return append(lines, ".method=oidc", ".token.endpoint.url={url}") }
	const jwtBearer, scope = ".grant.type=urn:ietf:params:oauth:grant-type:jwt-bearer", ".scope=" + oddScope
	file := ".assertion.file=" + write(t, "filed")
	written, paths := writeFiles(t, endpoint, map[string]comparison{
		"secret": {lines: with(".client.id=a b", ".client.secret="+oddSecret, scope, file)},
		// librdkafka escapes other characters than Java, with the same meaning.
		"grant-file": {lines: with(jwtBearer, file, scope), equate: decodeFields},
		"grant-signed": {signer: signingKey, equate: decodeFields, lines: with(jwtBearer,
			".assertion.private.key.file="+writeEncryptedKey(t, signingKey),
			".assertion.private.key.passphrase=hunter2",
			".assertion.claim.iss=issuer", ".assertion.claim.sub=subject",
			".assertion.jwt.template.file="+write(t, template))},
		"azure": {lines: with(".metadata.authentication.type=azure_imds",
			".config=query=api-version=2018-02-01&resource=https://ns.example.com&client_id=a%20b")},
	})
	words := slices.Concat(python, []string{"testdata/fetch_tokens.py"}, paths)
	command := exec.CommandContext(t.Context(), words[0], words[1:]...)
	var output strings.Builder
	command.Stderr = &output
	input, err := command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	for _, c := range written {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, endpoint.token, c.check(t, endpoint)) })
	}
	require.NoError(t, input.Close())
	assert.NoError(t, command.Wait(), "%s", &output)
}
