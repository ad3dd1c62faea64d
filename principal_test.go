package klink

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/transporttest"
)

func TestThePrincipalLayerConforms(t *testing.T) {
	mapped := principalMapper(func(context.Context, transport.Peer) (string, error) { return "alice", nil })
	require.NoError(t, transporttest.TestLayer(transporttest.Config{Server: []transport.Wrapper{mapped.wrap}}))
}
