package msk

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/awsiam"
	"github.com/klink/klink/authenticator/franz"
	"github.com/klink/klink/internal/testkit/cloudtest"
)

func TestMain(m *testing.M) {
	cloudtest.Isolate()
	m.Run()
}

func opening(t *testing.T, mechanism authenticator.Mechanism, host string) (fields map[string]string) {
	exchange, err := mechanism.Start(t.Context(), authenticator.Link{Addr: host + ":9098", Host: host, Encrypted: true})
	require.NoError(t, err)
	message, _, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(message, &fields))
	return fields
}

func TestMessagesMatchThoseOfFranzGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	printable := func(length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = byte(' ' + random.IntN(95))
		}
		return string(text)
	}
	hosts := []string{cloudtest.Broker, "boot-x.c1.kafka-serverless.ap-southeast-2.amazonaws.com", "kafka.example.com"}
	t.Setenv("AWS_REGION", "eu-west-1")
	// The clock stands still between the two signatures.
	synctest.Test(t, func(t *testing.T) {
		for i := range 200 {
			time.Sleep(time.Duration(random.Int64N(int64(1000 * time.Hour))))
			keys := aws.Auth{
				AccessKey:    "AKID",
				SecretKey:    printable(40),
				SessionToken: printable(i % 2 * 300),
				UserAgent:    "klink",
			}
			ours, err := awsiam.New(awsiam.Config{
				Credentials: credentials.NewStaticCredentialsProvider(
					keys.AccessKey,
					keys.SecretKey,
					keys.SessionToken,
				),
			})
			require.NoError(t, err)
			host := hosts[i%len(hosts)]
			require.Equal(
				t,
				opening(t, franz.Adapt(keys.AsManagedStreamingIAMMechanism()), host),
				opening(t, ours, host),
			)
		}
	})
}

func TestTheMockBrokerTakesFranzGosLogin(t *testing.T) {
	keys := aws.Auth{AccessKey: cloudtest.AccessKeyID, SecretKey: cloudtest.SecretAccessKey}
	principal, err := cloudtest.LogIn(
		t,
		franz.Adapt(keys.AsManagedStreamingIAMMechanism()),
		cloudtest.StartAWS(t).IAM(cloudtest.Broker),
	)
	require.NoError(t, err)
	assert.Equal(t, "alice", principal)
}
