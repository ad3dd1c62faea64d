package ssl_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func TestABareCloseFromAPeerThatHasSpokenTLSIsOnlyAClose(t *testing.T) {
	leaktest.Check(t)
	r := newRig(t, asClient, tls.VersionTLS13)
	r.establish()
	l, raw := r.open()
	require.NoError(t, raw.Close())
	_ = l.endsWith(retriable(linkerr.Closed))
}
