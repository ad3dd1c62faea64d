package config_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
)

func TestAProvidersPipeIsReadOnce(t *testing.T) {
	out, in, err := os.Pipe()
	require.NoError(t, err)
	defer out.Close()
	_, err = in.WriteString("p=piped")
	require.NoError(t, err)
	require.NoError(t, in.Close())

	cfg := read(t, providers+usePlain+jaasLine+
		fmt.Sprintf(`username="alice" password="${file:/dev/fd/%d:p}";`, out.Fd()))
	assert.Equal(t, "alice piped", sent(t, cfg))
	assert.NotImplements(t, (*authenticator.Adviser)(nil), cfg.SASL, "it would say that the pipe has run dry")
}
