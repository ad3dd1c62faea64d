package sasl_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func TestACloseLeavesTheSessionAloneWhileItFetchesCredentials(t *testing.T) {
	leaktest.Check(t)
	a := dueClient(t, aliceAfter(func(ctx context.Context) error {
		<-ctx.Done()
		return nil // The session goes on, and changes its state.
	}))
	a.unsent = work(1)
	a.visitUntilAsleep()
	a.wire.readErr = io.EOF
	a.visitUntilAsleep()

	a.requireEnded(linkerr.Closed, true)
	assert.ErrorIs(t, a.err, io.EOF)
	assert.NotContains(t, a.err.Error(), "in place of a reply", "nothing has been asked")
}
