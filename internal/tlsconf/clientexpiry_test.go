package tlsconf

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOneValidChainIsEnough(t *testing.T) {
	endingIn := func(year int) *x509.Certificate {
		return &x509.Certificate{NotAfter: time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)}
	}
	leaf, oldRoot, newRoot := endingIn(2040), endingIn(2030), endingIn(2035)
	assert.Same(t, newRoot, LimitingCertificate([][]*x509.Certificate{{leaf, oldRoot}, {leaf, newRoot}}))
}
