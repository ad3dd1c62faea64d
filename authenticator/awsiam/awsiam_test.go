package awsiam_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/authenticatortest"
	"github.com/klink/klink/authenticator/awsiam"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/linkerr"
)

func TestMain(m *testing.M) {
	cloudtest.Isolate()
	m.Run()
}

const roles = "arn:aws:iam::123456789012:role/"

// form is one of the two mechanisms, with the broker's half of it.
type form struct {
	open   func(awsiam.Config) (authenticator.Mechanism, error)
	server func(account *cloudtest.AWS, host string) authenticator.ServerMechanism
}

var (
	iam    = form{awsiam.New, (*cloudtest.AWS).IAM}
	bearer = form{awsiam.Bearer, func(a *cloudtest.AWS, _ string) authenticator.ServerMechanism { return a.Bearer() }}

	exampleKeys = credentials.NewStaticCredentialsProvider("AKIDEXAMPLE", "secretEXAMPLE", "tok+en/= x")
)

func (f form) with(t *testing.T, config awsiam.Config) authenticator.Mechanism {
	mechanism, err := f.open(config)
	require.NoError(t, err)
	return mechanism
}

func inBothForms(t *testing.T, test func(*testing.T, form)) {
	t.Run("iam", func(t *testing.T) { test(t, iam) })
	t.Run("bearer", func(t *testing.T) { test(t, bearer) })
}

// opening returns the first message of a login.
func opening(t *testing.T, mechanism authenticator.Mechanism, link authenticator.Link) (string, error) {
	link.Encrypted = true
	exchange, err := mechanism.Start(t.Context(), link)
	if err != nil {
		return "", err
	}
	message, _, err := exchange.Step(t.Context(), nil)
	return string(message), err
}

func fieldsOf(t *testing.T, message string) (fields map[string]string) {
	require.NoError(t, json.Unmarshal([]byte(message), &fields))
	return fields
}

// urlIn decodes the token of an OAUTHBEARER message.
func urlIn(message string) string {
	decoded, _ := base64.RawURLEncoding.DecodeString(
		strings.TrimRight(strings.TrimPrefix(message, "n,,\x01auth=Bearer "), "\x01"),
	)
	return string(decoded)
}

// The signatures are from AWS's Java library, aws-msk-iam-auth 2.4.0.
func TestSignaturesMatchThoseOfAWS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 12, 29, 10, 53, 21, 0, time.UTC)))
		link, config := authenticator.Link{Host: cloudtest.Broker}, awsiam.Config{Credentials: exampleKeys}

		message, err := opening(t, iam.with(t, config), link)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{
			"version": "2020_10_22", "host": cloudtest.Broker, "user-agent": "klink", "action": "kafka-cluster:Connect",
			"x-amz-algorithm": "AWS4-HMAC-SHA256", "x-amz-date": "20261229T105321Z", "x-amz-expires": "900",
			"x-amz-credential":     "AKIDEXAMPLE/20261229/us-east-1/kafka-cluster/aws4_request",
			"x-amz-security-token": "tok+en/= x", "x-amz-signedheaders": "host",
			"x-amz-signature": "388f7098ffde1a081ebe485aea8d8babadff5450c35661b02ea40fe582909bca",
		}, fieldsOf(t, message))

		message, err = opening(t, bearer.with(t, config), link)
		require.NoError(t, err)
		signed, err := url.Parse(urlIn(message))
		require.NoError(t, err)
		assert.Equal(t, "kafka.us-east-1.amazonaws.com", signed.Host)
		assert.Equal(
			t,
			"13a2564bf6ceb8f4472204a1cc834faead4964081eb8f34a2221d9e49b9edf00",
			signed.Query().Get("X-Amz-Signature"),
		)
		assert.Contains(t, signed.RawQuery, "X-Amz-Security-Token=tok%2Ben%2F%3D%20x")
	})
}

func TestRegion(t *testing.T) {
	regionFor := func(host string, config awsiam.Config) string {
		config.Credentials = exampleKeys
		message, err := opening(t, iam.with(t, config), authenticator.Link{Host: host})
		if err != nil {
			return err.Error()
		}
		return strings.Split(fieldsOf(t, message)["x-amz-credential"], "/")[2]
	}
	assert.Contains(t, regionFor("kafka.example.com", awsiam.Config{}), "set AWS_REGION")

	t.Setenv("AWS_REGION", "sa-east-1")
	for host, want := range map[string]string{
		"boot-x.c1.kafka-serverless.ap-southeast-2.amazonaws.com": "ap-southeast-2",
		"b-1.copy-of-us-east-1.c2.kafka.eu-west-1.amazonaws.com":  "eu-west-1",
		"B-1.X.KAFKA.US-GOV-WEST-1.AMAZONAWS.COM.":                "us-gov-west-1",
		"b-1.x.kafka.cn-northwest-1.amazonaws.com.cn":             "cn-northwest-1",
		"prod-ca-central-1.example.com":                           "ca-central-1",
		"my-kafka-1.example.com":                                  "sa-east-1",
		"::1":                                                     "sa-east-1",
	} {
		assert.Equal(t, want, regionFor(host, awsiam.Config{STSRegion: "us-west-2"}), host)
	}
	assert.Equal(t, "eu-north-1", regionFor(cloudtest.Broker, awsiam.Config{Region: "eu-north-1"}))
}

func TestConformance(t *testing.T) {
	inBothForms(t, func(t *testing.T, f form) {
		account := cloudtest.StartAWS(t)
		require.NoError(t, authenticatortest.TestMechanism(authenticatortest.Config{
			Client: func(source authenticatortest.Source) authenticator.Mechanism {
				provider := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
					secret, err := source(ctx)
					return aws.Credentials{AccessKeyID: cloudtest.AccessKeyID, SecretAccessKey: secret}, err
				})
				return f.with(t, awsiam.Config{Credentials: provider})
			},
			Server: f.server(account, cloudtest.Broker), Addr: cloudtest.Broker + ":9098",
			Secret: cloudtest.SecretAccessKey, Principal: "alice", CachesSecret: true, IgnoresChallenges: true,
		}))
	})
}

func TestALinkWithoutTLSIsRefused(t *testing.T) {
	inBothForms(t, func(t *testing.T, f form) {
		_, err := f.with(t, awsiam.Config{Credentials: exampleKeys}).
			Start(t.Context(), authenticator.Link{Host: cloudtest.Broker})
		assert.ErrorIs(t, err, linkerr.Config)
	})
}

func TestAReplyMustBeThatOfMSK(t *testing.T) {
	mechanism := iam.with(t, awsiam.Config{Credentials: exampleKeys})
	for _, reply := range []string{"", "null", "ok", `{"version":"2030_01_01","request-id":"1"}`} {
		exchange, err := mechanism.Start(t.Context(), authenticator.Link{Host: cloudtest.Broker, Encrypted: true})
		require.NoError(t, err)
		_, _, err = exchange.Step(t.Context(), append([]byte{}, reply...))
		assert.ErrorIs(t, err, linkerr.Protocol, reply)
	}
}

func TestContradictoryConfigIsRefused(t *testing.T) {
	for _, config := range []awsiam.Config{
		{Profile: "p", Credentials: exampleKeys}, {ExternalID: "x"}, {MaxAttempts: -1},
	} {
		_, err := awsiam.New(config)
		assert.ErrorIs(t, err, linkerr.Config)
	}
}

func TestKeysThatABrokerQuotesAreNotShown(t *testing.T) {
	inBothForms(t, func(t *testing.T, f form) {
		id, secret, token, _ := cloudtest.StartAWS(t).Issue("bob")
		mechanism := f.with(t, awsiam.Config{Credentials: credentials.NewStaticCredentialsProvider(id, secret, token)})
		for _, asChallenge := range []bool{false, true} {
			var quoted string
			_, err := cloudtest.LogIn(
				t,
				mechanism,
				cloudtest.Quoting(mechanism.Name(), asChallenge, func(message string) string {
					quoted = "no: " + strings.Trim(message, "{}")
					if mechanism.Name() == "OAUTHBEARER" {
						quoted = "no: " + urlIn(message)
					}
					return quoted
				}),
			)
			require.Error(t, err)
			require.Contains(t, quoted, token[:20])
			shown := fmt.Sprintf("%v %+v %#v", err, mechanism, mechanism)
			for _, hidden := range []string{id, secret, token[:20]} {
				assert.NotContains(t, shown, hidden)
			}
			assert.NotRegexp(t, `[0-9a-f]{64}`, shown, "the signature")
		}
	})
}
