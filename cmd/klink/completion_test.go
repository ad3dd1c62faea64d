package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/config"
)

func TestCompletionOffersOnlyValidSettings(t *testing.T) {
	complaints := func(key, value string) string {
		settings := map[string]string{"bootstrap.servers": "localhost:9093", "security.protocol": "SSL", key: value}
		if key == "sasl.mechanism" {
			settings["security.protocol"] = "SASL_SSL"
		}
		loaded, err := config.FromMap(settings, configOptions(nil)...)
		return fmt.Sprint(err, loaded.Warnings)
	}
	for key, values := range commonSettings {
		assert.Contains(t, complaints(key+"x", "1"), "the nearest is "+key+"]")
		for _, value := range values {
			assert.NotEqual(t, complaints(key, "nonsense"),
				strings.ReplaceAll(complaints(key, value), value, "nonsense"), "%s=%s", key, value)
		}
	}
}
