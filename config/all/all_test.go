package all_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/config"
	"github.com/klink/klink/config/all"
	"github.com/klink/klink/config/kerberos"
	"github.com/klink/klink/internal/testkit/cloudtest"
)

func TestMain(m *testing.M) {
	cloudtest.Isolate()
	m.Run()
}

func TestASpecificOptionWinsInEitherOrder(t *testing.T) {
	t.Setenv("KRB5_CONFIG", "default.conf")
	failure := func(options ...config.Option) error {
		_, err := config.FromMap(
			map[string]string{"security.protocol": "SASL_SSL", "sasl.mechanism": "GSSAPI"},
			options...)
		return err
	}
	own := kerberos.OptionWithKrb5Conf("own.conf")
	assert.ErrorContains(t, failure(all.Option()), "default.conf does not exist")
	assert.ErrorContains(t, failure(all.Option(), own), "own.conf does not exist")
	assert.ErrorContains(t, failure(own, all.Option()), "own.conf does not exist")
}
