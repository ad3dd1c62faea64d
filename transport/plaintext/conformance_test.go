package plaintext_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/transporttest"
)

// The suite puts plaintext at the bottom of each end, and checks it like any other layer.
func TestConformance(t *testing.T) {
	nothing := func(lower transport.Layer, _ transport.Link) transport.Layer { return lower }
	require.NoError(t, transporttest.TestLayer(transporttest.Config{Client: []transport.Wrapper{nothing}}))
}
