package broker

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLogCountsEachListenerApart(t *testing.T) {
	log := newEventLog()
	log.readAll(strings.NewReader(`
[data-plane-kafka-socket-acceptor-SSL-SSL-20001] DEBUG Accepted connection from
[data-plane-kafka-network-thread-1-SSL-SSL-3] INFO Failed authentication with
[data-plane-kafka-socket-acceptor-RENEW_2-SASL_SSL-20002] DEBUG Accepted connection from
[data-plane-kafka-network-thread-1-RENEW_2-SASL_SSL-4] DEBUG Successfully authenticated with
[data-plane-kafka-network-thread-1-RENEW_2-SASL_SSL-4] DEBUG Successfully re-authenticated with
[data-plane-kafka-network-thread-1-RENEW_2-SASL_SSL-4] DEBUG Successfully re-authenticated with
[data-plane-kafka-network-thread-1-RENEW_2-SASL_SSL-4] INFO Failed re-authentication with
[a-client-inside-the-broker] DEBUG Successfully authenticated with
`))
	assert.Equal(t, map[string]Counts{
		"SSL":     {Connections: 1, FailedLogins: 1},
		"RENEW_2": {Connections: 1, Logins: 1, Renewals: 2, FailedRenewals: 1},
	}, log.seen.counts)
}

func TestAwaitShowsWhyTheBrokerExited(t *testing.T) {
	log := newEventLog()
	go log.readAll(strings.NewReader("the reason\n" + strings.Repeat("\tat a.Frame\n", 2*tailLines)))
	err := log.await(t.Context(), func(seen *events) bool { return seen.started })
	assert.ErrorIs(t, err, errExited)
	assert.ErrorContains(t, err, "the reason")
}

func TestAwaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, newEventLog().await(ctx, func(*events) bool { return false }), context.Canceled)
}
