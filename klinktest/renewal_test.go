package klinktest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
)

func TestARenewalKeepsPipelinedRepliesInOrder(t *testing.T) {
	leaktest.Check(t)
	config := start(t, klinktest.Options{SessionLifetime: time.Hour,
		Handler: func(_ context.Context, request klinktest.Request) ([]byte, error) {
			if string(request.Payload) == "end" {
				return nil, linkerr.Closed
			}
			return append(request.Payload, byte('0'+request.Peer.SASL.Renewals)), nil
		}}).Config()
	config.RenewAfter = time.Nanosecond
	link := connect(t, config)
	require.Equal(t, "first 1", link.exchange("first "))

	// These go before the next renewal is allowed, and are read only after it.
	require.NoError(t, link.sel.Mute(linkID))
	var want []string
	for renewals := 1; renewals < 2; {
		link.send("next ")
		link.flush()
		info, _ := link.sel.Info(linkID)
		renewals = info.Peer.SASL.Renewals
		want = append(want, "next "+string(rune('0'+renewals)))
		_, err := link.sel.Poll(t.Context(), 50*time.Millisecond)
		require.NoError(t, err)
	}
	link.send("end")
	require.NoError(t, link.sel.Unmute(linkID))
	got, _ := link.rest()
	assert.Equal(t, want, got)
}
