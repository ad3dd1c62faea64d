package probe_test

import (
	"crypto/tls"
	"encoding/json"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/internal/testkit/tlstest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
)

func TestRequireCountsBrokers(t *testing.T) {
	leaktest.Check(t)
	model := node{cluster: "a", habit: comparesIDs}
	oneDown, _ := cluster(t, model, 0, -1, 2)
	failing(t, oneDown, probe.Options{}, linkerr.Refused)
	failing(t, oneDown, probe.Options{Require: 3}, linkerr.Refused)
	for _, enough := range []probe.Requirement{probe.RequireAny, 2} {
		report := probe.Run(t.Context(), oneDown, probe.Options{Require: enough})
		assert.NoError(t, report.Err())
		assert.ErrorIs(t, report.Links[2].Failure, linkerr.Refused)
	}

	onlyBootstrap, _ := cluster(t, model, -1, -1)
	failing(t, onlyBootstrap, probe.Options{Require: probe.RequireAny}, linkerr.Refused)
	assert.NoError(t,
		probe.Run(t.Context(), onlyBootstrap, probe.Options{Require: probe.RequireAny, BootstrapOnly: true}).Err())

	two, _ := cluster(t, model, 0, 1)
	assert.ErrorContains(t, failing(t, two, probe.Options{Require: 3}, linkerr.Unreachable).Err(),
		"3 brokers are required, and the probe found 2")
	failing(t, two, probe.Options{Require: -1}, linkerr.Config)
	failing(t, two, probe.Options{MinDays: -1}, linkerr.Config)
}

const twoDays = 2*24*time.Hour + time.Hour

func TestOurOwnCertificateIsShownAndChecked(t *testing.T) {
	leaktest.Check(t)
	server := start(t, klinktest.Options{Protocol: klinktest.SSL, RequireClientCert: true})
	identity, err := server.CA().Issue(certs.Leaf{CommonName: "ours", NotAfter: time.Now().Add(twoDays)})
	require.NoError(t, err)
	store, err := certs.EncodePEM(identity)
	require.NoError(t, err)
	stores, err := certs.Open(certs.Config{KeyStore: certs.Source{Content: store}})
	require.NoError(t, err)

	for source, set := range map[string]func(*klink.Config){
		"fixed":  func(c *klink.Config) { c.TLS.Certificates = []tls.Certificate{identity} },
		"stores": func(c *klink.Config) { c.Stores = stores },
		"callback": func(c *klink.Config) {
			c.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return &identity, nil
			}
		},
	} {
		config := server.Config()
		set(&config)
		report := probe.Run(t.Context(), config, probe.Options{MinDays: 2})
		require.NoError(t, report.Err(), source)
		require.Len(t, report.Warnings, 1, source)
		assert.Contains(t, report.Warnings[0], `our certificate "CN=ours" expires on `)
		marshalled, err := json.Marshal(report)
		require.NoError(t, err)
		assert.Regexp(t, `^{"ok":true,.*"client_certificates":\[{"subject":"CN=ours",[^}]*"days_left":2}`,
			string(marshalled))

		report = failing(t, config, probe.Options{MinDays: 3, Require: probe.RequireAny}, linkerr.CertExpired)
		assert.ErrorContains(t, report.Err(), `our certificate "CN=ours"`)
		assert.Nil(t, report.Links[0].Failure)
	}
}

func TestMinDaysCoversTheBrokersChain(t *testing.T) {
	leaktest.Check(t)
	ca := tlstest.NewCA(t, "CA")
	identity := ca.Identity(certs.Leaf{
		CommonName: "soon", Hosts: []string{"127.0.0.1"}, NotAfter: time.Now().Add(twoDays),
	})
	addr, _ := port(t, func(conn net.Conn) {
		fakeBroker{}.serve(tls.Server(conn, &tls.Config{Certificates: identity}))
	})
	for _, security := range []*tls.Config{{RootCAs: ca.Pool()}, {InsecureSkipVerify: true}} {
		config := klink.Config{Brokers: []string{addr}, TLS: security}
		assert.NoError(t, probe.Run(t.Context(), config, probe.Options{MinDays: 2}).Err())
		assert.ErrorContains(t, failing(t, config, probe.Options{MinDays: 3}, linkerr.CertExpired).Links[0].Failure,
			`tls: cert-expired: the certificate "CN=soon"`)
	}
}
