package cloudtest

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
)

const (
	region     = "us-east-1"
	dateLayout = "20060102T150405Z"
)

type identity = authenticator.Identity

// IAM returns a broker's half of AWS_MSK_IAM, for a broker whose name is host.
func (a *AWS) IAM(host string) authenticator.ServerMechanism { return iamServer{a, host} }

type iamServer struct {
	account *AWS
	host    string
}

func (iamServer) Name() string { return "AWS_MSK_IAM" }

func (s iamServer) Start(context.Context, authenticator.Link) (authenticator.ServerExchange, error) {
	return s, nil
}

func (s iamServer) Step(_ context.Context, message []byte) ([]byte, *authenticator.Identity, error) {
	var fields map[string]string
	if err := json.Unmarshal(message, &fields); err != nil {
		return nil, nil, err
	}
	if fields["version"] != "2020_10_22" || fields["host"] != s.host || fields["user-agent"] == "" {
		return nil, nil, errors.New("wrong version, host or user agent")
	}
	identity, err := s.account.verify(s.host, func(name string) string { return fields[strings.ToLower(name)] })
	if err != nil {
		return nil, nil, err
	}
	return []byte(`{"version":"2020_10_22","request-id":"1"}`), &identity, nil
}

// Bearer returns a broker's half of OAUTHBEARER with IAM.
func (a *AWS) Bearer() authenticator.ServerMechanism {
	return oauthbearer.Server(func(_ context.Context, token string, _ map[string]string) (identity, error) {
		const host = "kafka." + region + ".amazonaws.com"
		decoded, err := base64.RawURLEncoding.DecodeString(token)
		rawQuery, isOurs := strings.CutPrefix(string(decoded), "https://"+host+"/?")
		query, badQuery := url.ParseQuery(rawQuery)
		if err != nil || !isOurs || badQuery != nil || strings.Contains(rawQuery, "+") || !query.Has("User-Agent") {
			return authenticator.Identity{}, errors.New("the token is no presigned URL for this region")
		}
		return a.verify(host, query.Get)
	})
}

// verify checks a presigned request by the steps of Signature Version 4. The session ends with the credentials.
func (a *AWS) verify(host string, parameter func(name string) string) (authenticator.Identity, error) {
	id, _, _ := strings.Cut(parameter("X-Amz-Credential"), "/")
	a.mu.Lock()
	key, known := a.keys[id]
	a.mu.Unlock()
	date, err := time.Parse(dateLayout, parameter("X-Amz-Date"))
	if !known || err != nil || time.Since(date).Abs() > 15*time.Minute {
		return authenticator.Identity{}, errors.New("unknown key or wrong date")
	}
	scope := []string{date.Format("20060102"), region, "kafka-cluster", "aws4_request"}
	var query []string
	for _, pair := range [][2]string{ // They are sorted by name.
		{"Action", "kafka-cluster:Connect"},
		{"X-Amz-Algorithm", "AWS4-HMAC-SHA256"},
		{"X-Amz-Credential", id + "/" + strings.Join(scope, "/")},
		{"X-Amz-Date", date.Format(dateLayout)},
		{"X-Amz-Expires", "900"},
		{"X-Amz-Security-Token", key.token},
		{"X-Amz-SignedHeaders", "host"},
	} {
		if parameter(pair[0]) != pair[1] {
			return authenticator.Identity{}, errors.New("wrong " + pair[0])
		}
		if pair[1] != "" {
			query = append(query, pair[0]+"="+strings.ReplaceAll(url.QueryEscape(pair[1]), "+", "%20"))
		}
	}
	request := "GET\n/\n" + strings.Join(query, "&") + "\nhost:" + host + "\n\nhost\n" + hashOf("")
	toSign := "AWS4-HMAC-SHA256\n" + date.Format(dateLayout) + "\n" + strings.Join(scope, "/") + "\n" + hashOf(request)
	signature := []byte("AWS4" + key.secret)
	for _, part := range append(scope, toSign) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	if parameter("X-Amz-Signature") != hex.EncodeToString(signature) {
		return authenticator.Identity{}, errors.New("wrong signature")
	}
	return authenticator.Identity{Principal: key.principal, Expiry: key.expiry}, nil
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
