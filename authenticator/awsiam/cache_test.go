package awsiam_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/awsiam"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/linkerr"
)

// numbered issues credentials whose key id is the number of the call.
type numbered struct {
	t         *testing.T
	mechanism authenticator.Mechanism
	calls     atomic.Int32
	// before runs at the start of each call, and may fail it.
	before func(context.Context) error
}

func newNumbered(t *testing.T, lifetime time.Duration) *numbered {
	n := &numbered{t: t, before: func(context.Context) error { return nil }}
	provider := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		id := strconv.Itoa(int(n.calls.Add(1)))
		err := n.before(ctx)
		return aws.Credentials{
			AccessKeyID:     id,
			SecretAccessKey: "s",
			CanExpire:       true,
			Expires:         time.Now().Add(lifetime),
		}, err
	})
	n.mechanism = iam.with(t, awsiam.Config{Credentials: provider})
	return n
}

// keyFor returns the key id of a login, or its error's text.
func (n *numbered) keyFor(sessionExpiry time.Time) string {
	message, err := opening(n.t, n.mechanism, authenticator.Link{Host: cloudtest.Broker, SessionExpiry: sessionExpiry})
	if err != nil {
		return err.Error()
	}
	return strings.Split(fieldsOf(n.t, message)["x-amz-credential"], "/")[0]
}

func (n *numbered) key() string { return n.keyFor(time.Time{}) }

func TestLinksShareOneFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNumbered(t, time.Hour)
		n.before = func(context.Context) error { time.Sleep(3 * time.Second); return nil }
		var links sync.WaitGroup
		for range 20 {
			links.Go(func() { assert.Equal(t, "1", n.key()) })
		}
		links.Wait()
		time.Sleep(9 * time.Minute)
		assert.Equal(t, "1", n.key())
	})
}

func TestCredentialsAreReplacedWellBeforeTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNumbered(t, 8*time.Minute)
		assert.Equal(t, "1", n.key())
		time.Sleep(3 * time.Minute)
		assert.Equal(t, "2", n.key())
	})
}

func TestARenewalGetsCredentialsThatOutlastItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, expiry := newNumbered(t, time.Hour), time.Now().Add(time.Hour)
		assert.Equal(t, "1", n.key())
		time.Sleep(time.Minute)
		assert.Equal(t, "1", n.keyFor(expiry.Add(-time.Minute)))
		assert.Equal(t, "2", n.keyFor(expiry))
	})
}

func TestValidCredentialsAreUsedDuringAnOutage(t *testing.T) {
	for name, outage := range map[string]func(context.Context) error{
		"not shown":         func(context.Context) error { return errors.New("hunter2") },
		"panicked":          func(context.Context) error { panic("hunter2") },
		"deadline exceeded": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		synctest.Test(t, func(t *testing.T) {
			n, expiry := newNumbered(t, time.Hour), time.Now().Add(time.Hour)
			require.Equal(t, "1", n.key())
			n.before = outage
			time.Sleep(50 * time.Minute)
			began := time.Now()
			for range 20 {
				assert.Equal(t, "1", n.key())
			}
			assert.LessOrEqual(t, time.Since(began), time.Second)
			assert.EqualValues(t, 2, n.calls.Load())
			assert.Contains(t, n.keyFor(expiry), name, "a renewal that would gain nothing reports the outage")
			assert.Contains(t, n.mechanism.(authenticator.Adviser).Advice(), name)

			time.Sleep(10 * time.Minute)
			failure := n.key()
			assert.Contains(t, failure, name)
			assert.NotContains(t, failure, "hunter2")
			time.Sleep(time.Second)
			synctest.Wait() // A fetch that has timed out has read n.before.
			n.before = func(context.Context) error { return nil }
			assert.Regexp(t, `^\d$`, n.key())
		})
	}
}

func TestExpiredCredentialsAreNotSent(t *testing.T) {
	assert.Contains(t, newNumbered(t, -time.Second).key(), "the AWS credentials expired at")
}

func TestASessionRenewsAcrossRefreshes(t *testing.T) {
	inBothForms(t, func(t *testing.T, f form) {
		account := cloudtest.UseAWS(t)
		account.Lifetime = 2500 * time.Millisecond
		mechanism := f.with(t, awsiam.Config{RoleARN: roles + "orders", Region: "us-east-1"})
		firstExpiry := time.Now().Add(account.Lifetime)
		link := cloudtest.Dial(t, mechanism, f.server(account, "127.0.0.1"), 0)
		require.NoError(t, link.AskUntil(t, "orders/aws-msk-iam-auth", func() bool {
			return len(account.Requests()) >= 3 && time.Now().After(firstExpiry)
		}))
	})
}

// EKS Pod Identity names each session itself.
func TestAChangedPrincipalEndsTheLinkRetriably(t *testing.T) {
	inBothForms(t, func(t *testing.T, f form) {
		account := cloudtest.StartAWS(t)
		account.Lifetime = 2500 * time.Millisecond
		var sessions atomic.Int32
		provider := aws.CredentialsProviderFunc(func(context.Context) (c aws.Credentials, _ error) {
			c.AccessKeyID, c.SecretAccessKey, c.SessionToken, c.Expires = account.Issue(
				"pod/" + strconv.Itoa(int(sessions.Add(1))),
			)
			c.CanExpire = true
			return c, nil
		})
		mechanism, server := f.with(
			t,
			awsiam.Config{Credentials: provider, Region: "us-east-1"},
		), f.server(
			account,
			"127.0.0.1",
		)

		err := cloudtest.Dial(t, mechanism, server, 0).AskUntil(t, "pod/1", func() bool { return false })
		assert.True(t, linkerr.IsRetriable(err))
		assert.ErrorContains(t, err, "a new role session name is a new principal")
		_, err = cloudtest.Dial(t, mechanism, server, 0).Principal()
		assert.NoError(t, err)
	})
}
