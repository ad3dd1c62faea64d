// Package oauth tests OAUTHBEARER against a real broker.
package oauth

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klink/klink/integration/broker"
)

const (
	signedListener   = "SIGNED"
	rotatingListener = "ROTATING"
	unsignedListener = "UNSIGNED"

	javaPackage = "org.apache.kafka.common.security.oauthbearer."
	loginModule = javaPackage + "OAuthBearerLoginModule required "
	secret      = "s3cret+/"
	// briefClient is issued tokens that last for briefLife.
	briefClient = "brief"
	briefLife   = 4 * time.Second
)

var (
	kafka       broker.Shared
	signingKey  *rsa.PrivateKey
	tokenURL    string
	briefTokens atomic.Int32

	encode = base64.RawURLEncoding.EncodeToString
)

func TestMain(m *testing.M) {
	// Strimzi's variables would replace the tests' options, also the endpoint.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(strings.ToUpper(name), "OAUTH") {
			_ = os.Unsetenv(name)
		}
	}
	var err error
	if signingKey, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
		log.Fatal(err)
	}
	keys := fmt.Appendf(nil, `{"keys":[{"kty":"RSA","kid":"1","alg":"RS256","e":"AQAB","n":%q}]}`,
		encode(signingKey.N.Bytes()))
	routes := http.NewServeMux()
	routes.HandleFunc("POST /token", issue)
	routes.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(keys) })
	provider := httptest.NewServer(routes)
	tokenURL = provider.URL + "/token"
	keysURL := provider.URL + "/keys"
	if !broker.SharesLoopback(context.Background()) {
		keysURL = "file:" + broker.Dir + "/keys.json"
	}
	const validator = javaPackage + "OAuthBearerValidatorCallbackHandler"
	kafka.Config = broker.Config{
		Listeners: []broker.Listener{
			listener(signedListener, validator), listener(rotatingListener, validator), listener(unsignedListener, ""),
		},
		Settings: map[string]string{
			"sasl.oauthbearer.jwks.endpoint.url": keysURL,
			"sasl.oauthbearer.expected.audience": "kafka",
			"sasl.oauthbearer.expected.issuer":   "test",
		},
		Files:      map[string][]byte{"keys.json": keys},
		JVMOptions: []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + keysURL},
	}
	status := kafka.Run(m)
	provider.Close()
	os.Exit(status)
}

func listener(name, validator string) broker.Listener {
	// Sessions are long, so that it is the token which ends them.
	settings := map[string]string{
		"oauthbearer.sasl.jaas.config": loginModule + ";", "oauthbearer.connections.max.reauth.ms": "7200000",
	}
	if validator != "" {
		settings["oauthbearer.sasl.server.callback.handler.class"] = validator
	}
	return broker.Listener{
		Name: name, Protocol: broker.ProtocolSASLSSL, Mechanisms: []broker.Mechanism{"OAUTHBEARER"}, Settings: settings,
	}
}

func issue(w http.ResponseWriter, r *http.Request) {
	client, given, _ := r.BasicAuth()
	if given != secret {
		http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		return
	}
	life := time.Hour
	if client == briefClient {
		briefTokens.Add(1)
		life = briefLife
	}
	_, _ = fmt.Fprintf(w, `{"access_token":%q}`, signed("kafka", life))
}

func signed(audience string, life time.Duration) string {
	now := time.Now()
	text := encode([]byte(`{"alg":"RS256","kid":"1"}`)) + "." +
		encode(fmt.Appendf(nil, `{"sub":"alice","iss":"test","aud":%q,"iat":%d,"exp":%d}`, audience, now.Unix(),
			now.Add(life).Unix()+1))
	digest := sha256.Sum256([]byte(text))
	signature, err := rsa.SignPKCS1v15(nil, signingKey, crypto.SHA256, digest[:])
	if err != nil {
		panic(err)
	}
	return text + "." + encode(signature)
}
