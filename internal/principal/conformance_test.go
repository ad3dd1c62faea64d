package principal_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/principal"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/transporttest"
)

func TestConformance(t *testing.T) {
	mapped := principal.Layer(func(context.Context, transport.Peer) (string, error) { return "alice", nil })
	require.NoError(t, transporttest.TestLayer(transporttest.Config{Server: []transport.Wrapper{mapped}}))
}
