package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
)

func TestNilArgumentsDoNotPanic(t *testing.T) {
	assert.Equal(t, "alice "+secret, sent(t, read(t, usePlain+aliceLogin, nil)))
	assert.Contains(t, refusal(t, usePlain+aliceLogin, config.WithMechanism("plain", nil)),
		"line 2: sasl.mechanism: WithMechanism was given no builder")
	_, err := config.Read(nil)
	require.ErrorIs(t, err, linkerr.Config)
}

func TestZeroSettingsHaveNoKeys(t *testing.T) {
	var s config.Settings
	assert.Empty(t, s.Get("a")+s.JAASModule()+s.JAASOption("a"))
	assert.Empty(t, s.JAASOptionNames())
	assert.Equal(t, config.Java, s.Dialect())
	assert.Equal(t, "a", s.Pick("a", "b"))
	assert.True(t, s.Bool("a", true))
	assert.Equal(t, time.Second, s.Milliseconds("a", time.Second))
	s.Warnf("a", "goes nowhere")
	require.ErrorContains(t, s.Errorf("a", "is not set"), "a: is not set")
}
