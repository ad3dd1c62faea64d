package klinktest

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
)

// Mechanism is a value of Kafka's sasl.mechanism.
type Mechanism string

// The mechanisms for which klinktest sets up both the server and the client. The first three use [Server.Credentials].
const (
	Plain       Mechanism = "PLAIN"
	SCRAMSHA256 Mechanism = "SCRAM-SHA-256"
	SCRAMSHA512 Mechanism = "SCRAM-SHA-512"
	// OAuthBearer accepts any unsigned JWT that has a subject and an expiry, like a broker with no validator.
	// [oauthbearer.Unsigned] makes such tokens. For other tokens, put [oauthbearer.Server] in [Options.OwnMechanisms].
	OAuthBearer Mechanism = "OAUTHBEARER"
)

// halves makes the matching server side, client side and JAAS line of one mechanism.
type halves struct {
	server func(password string) authenticator.ServerMechanism
	client func(user, password string) authenticator.Mechanism
	jaas   func(password string) string
}

var builtIn = map[Mechanism]halves{
	Plain: {
		server: func(password string) authenticator.ServerMechanism {
			return plain.Server(plain.Users(map[string]string{userName: password}))
		},
		client: plain.New,
		jaas:   passwordModule("plain.PlainLoginModule"),
	},
	SCRAMSHA256: scramHalves(scram.HashSHA256, scram.SHA256),
	SCRAMSHA512: scramHalves(scram.HashSHA512, scram.SHA512),
	OAuthBearer: {
		server: func(string) authenticator.ServerMechanism { return oauthbearer.Server(validateUnsigned) },
		client: func(user, _ string) authenticator.Mechanism {
			return must(oauthbearer.New(oauthbearer.Config{
				Source: oauthbearer.Unsigned(map[string]any{"sub": user}, time.Hour),
			}))
		},
		jaas: func(string) string {
			return fmt.Sprintf("%soauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=%q;",
				javaPackage, userName)
		},
	},
}

const javaPackage = "org.apache.kafka.common.security."

func passwordModule(class string) func(password string) string {
	return func(password string) string {
		return fmt.Sprintf("%s%s required username=%q password=%q;", javaPackage, class, userName, password)
	}
}

func scramHalves(hash scram.Hash, client func(user, password string) authenticator.Mechanism) halves {
	server := func(password string) authenticator.ServerMechanism {
		return scram.Server(hash, scram.Users(hash, map[string]string{userName: password}))
	}
	return halves{server: server, client: client, jaas: passwordModule("scram.ScramLoginModule")}
}

// must panics on an error. Use it only for calls whose arguments all come from this package.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func validateUnsigned(_ context.Context, token string, _ map[string]string) (authenticator.Identity, error) {
	var (
		header struct{ Alg string }
		claims struct {
			Sub string
			Exp float64
		}
	)
	parts := strings.Split(token, ".")
	if len(parts) != 3 || parts[2] != "" || !decodePart(parts[0], &header) || header.Alg != "none" {
		return authenticator.Identity{}, errors.New("the token is not an unsigned JWT")
	}
	if !decodePart(parts[1], &claims) || claims.Sub == "" || claims.Exp <= 0 {
		return authenticator.Identity{}, errors.New("the token lacks sub or exp")
	}
	const latest = 9e9 // seconds: the year 2255, which still fits in int64 nanoseconds
	expiry := time.UnixMilli(int64(min(claims.Exp, latest) * 1000))
	return authenticator.Identity{Principal: claims.Sub, Expiry: expiry}, nil
}

func decodePart[T any](part string, into *T) bool {
	text, err := base64.RawURLEncoding.DecodeString(part)
	return err == nil && json.Unmarshal(text, into) == nil
}
