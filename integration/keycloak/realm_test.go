package keycloak

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	realmName = "klink"
	// secret has characters that must be URL-encoded, since Keycloak decodes the Authorization header.
	secret   = "s3cret+/~*%"
	password = "pass word&="
	// tokenSeconds is short, so that links renew several times.
	tokenSeconds = 6
)

// realm has a client "secret", a public client "public" for the user alice, and a client for each key, which is
// named after the key's algorithm. A refresh token works only once.
func realm(t *testing.T, keys map[string]crypto.Signer) []byte {
	type object = map[string]any
	clients := []object{
		{"clientId": "secret", "serviceAccountsEnabled": true, "secret": secret},
		{"clientId": "public", "publicClient": true, "directAccessGrantsEnabled": true},
	}
	for algorithm, key := range keys {
		clients = append(clients, object{
			"clientId": algorithm, "serviceAccountsEnabled": true, "clientAuthenticatorType": "client-jwt",
			"attributes": object{
				"jwt.credential.certificate": certificateOf(t, key), "token.endpoint.auth.signing.alg": algorithm,
			},
		})
	}
	for _, client := range clients {
		client["protocolMappers"] = []object{{
			"name": "audience", "protocol": "openid-connect", "protocolMapper": "oidc-audience-mapper",
			"config": object{"included.custom.audience": "kafka", "access.token.claim": "true"},
		}}
	}
	encoded, err := json.Marshal(object{
		"realm": realmName, "enabled": true, "accessTokenLifespan": tokenSeconds, "revokeRefreshToken": true,
		"clients": clients,
		"users": []object{{
			"username": "alice", "enabled": true, "firstName": "A", "lastName": "A", "email": "alice@example.com",
			"credentials": []object{{"type": "password", "value": password}},
		}},
	})
	require.NoError(t, err)
	return encoded
}

func certificateOf(t *testing.T, key crypto.Signer) string {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "client"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	return base64.StdEncoding.EncodeToString(der)
}

func write(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return filepath.ToSlash(path)
}

func writeKey(t *testing.T, key crypto.Signer) string {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return write(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func bodyOf(t *testing.T, response *http.Response) []byte {
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return body
}
