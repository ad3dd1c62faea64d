package certs_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
)

func TestAZeroAuthorityTrustsAndIssuesNothing(t *testing.T) {
	for _, ca := range []*certs.Authority{nil, {}} {
		assert.Nil(t, ca.Certificate())
		assert.Empty(t, ca.PEM())
		assert.True(t, x509.NewCertPool().Equal(ca.Pool()), "a nil pool would trust the system's CAs")
		_, err := ca.Issue(certs.Leaf{})
		require.ErrorContains(t, err, "NewAuthority")
	}
	_, err := certs.EncodePEM(tls.Certificate{})
	require.Error(t, err)
}

func TestZeroStoresHoldNothing(t *testing.T) {
	opened, err := certs.Open(certs.Config{})
	require.NoError(t, err)
	for _, stores := range []*certs.Stores{nil, {}, opened} {
		material, err := stores.Current()
		require.NoError(t, err)
		assert.Zero(t, *material)
	}
	assert.NotEmpty(t, new(certs.SourceError).Error())
}

func TestAPasswordWithoutItsStoreIsRefused(t *testing.T) {
	pathless := certs.Source{Password: storePassword}
	assert.Contains(t, refusal(t, certs.Config{TrustStore: pathless}, "TrustStore"), "password but no store")
	assert.Contains(t, refusal(t, certs.Config{KeyStore: pathless}, "KeyStore"), "password but no store")
}
