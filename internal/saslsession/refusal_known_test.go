package saslsession_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/linkerr"
)

func TestKnownTemporaryRefusalsAreRetriable(t *testing.T) {
	const request = "[446c81dc-9ab3-4d4b-b174-4ecd9baa406c]: "
	for message, want := range map[string]linkerr.Error{
		"Cannot change principals during re-authentication from IAM.a: IAM.b": {
			Cause: linkerr.BadCredentials, Retriable: true, Hint: "another principal",
		},
		request + "Too many connects": {Cause: linkerr.Closed, Retriable: true, Hint: "backoff"},
		request + "Session too short": {Cause: linkerr.BadCredentials, Retriable: true, Hint: "about to expire"},
		request + "Access denied":     {Cause: linkerr.BadCredentials, Hint: "check the user name"},
	} {
		server := cloudtest.Quoting("PLAIN", false, func(string) string { return message })
		got := linkerr.From(converse(t, plain.New("alice", "hunter2"), server).Err, "")
		assert.Equal(t, want.Cause, got.Cause, message)
		assert.Equal(t, want.Retriable, got.Retriable, message)
		assert.Contains(t, got.Hint, want.Hint)
		assert.ErrorContains(t, got, message)
	}
}
