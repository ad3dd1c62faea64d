package observe_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

func TestADurationCountsInEachBucketThatHoldsIt(t *testing.T) {
	h := observe.Histogram{}.With(time.Millisecond).With(time.Second + 1).With(time.Hour)
	assert.Subset(t, maps.Collect(h.Buckets()), map[time.Duration]uint64{
		time.Millisecond: 1, time.Second: 1, 5 * time.Second: 2, 30 * time.Second: 2,
	})
	assert.EqualValues(t, 3, h.Count)
	assert.Equal(t, time.Hour+time.Second+time.Millisecond+1, h.Sum)
}

func TestEachStageThatPassesIsTimed(t *testing.T) {
	onBoth(t, func(s *site) {
		c, _ := s.start()
		require.NoError(s, c.ask("1", 100))
		times := c.Stats().SetupTimes
		for _, e := range s.clientSaw.upTo(s, "ready") {
			if e.hook == "done" {
				assert.Equal(s, observe.Histogram{}.With(e.Duration), times[e.Stage], e.Stage)
			}
		}
		s.clientConfig.SASL = plain.New("alice", "wrong")
		refused := s.newClient()
		require.Error(s, refused.ask("1", 100))
		assert.EqualValues(s, 1, refused.Stats().SetupTimes[linkerr.StageTLS].Count)
		assert.Zero(s, refused.Stats().SetupTimes[linkerr.StageSASL].Count)
	})
}

func TestFailuresCountByTheAddressThatWasDialled(t *testing.T) {
	onBoth(t, func(s *site) {
		c, server := s.start()
		require.NoError(s, c.ask("1", 100))
		require.Error(s, c.ask("1", 4))
		assert.Equal(s, map[string]uint64{s.addr: 0}, c.Stats().BrokerFailures, "an orderly close is no failure")

		s.clientConfig.SASL = plain.New("alice", "wrong")
		refused := s.newClient()
		require.Error(s, refused.ask("1", 100))
		assert.Equal(s, map[string]uint64{s.addr: 1}, refused.Stats().BrokerFailures)
		assert.Empty(s, server.Stats().BrokerFailures)
	})
}

func TestBrokerCertificateIsTheFirstInTheChainToExpire(t *testing.T) {
	onBoth(t, func(s *site) {
		ca := s.ca.Certificate()
		for subject, ends := range map[string][2]time.Time{
			"CN=test":           {inDays(0).Add(time.Hour), inDays(0).Add(time.Hour)},
			ca.Subject.String(): {ca.NotAfter.Add(time.Hour), ca.NotAfter},
		} {
			s.serverConfig.TLS.Certificates = s.identity(ends[0])
			c, server := s.start()
			assert.Zero(s, c.Stats().BrokerCertificate)
			require.NoError(s, c.ask("1", 100))
			c.hangUp("1")
			got := c.Stats().BrokerCertificate
			assert.Equal(s, []string{s.addr, subject}, []string{got.Addr, got.Subject})
			assert.WithinDuration(s, ends[1], got.NotAfter, 2*time.Second)
			assert.Zero(s, server.Stats().BrokerCertificate)
		}
	})
}

func TestAFileThatCannotBeReloadedCountsOnceAndShowsUntilItIsFixed(t *testing.T) {
	onBoth(t, func(s *site) {
		dir := s.TempDir()
		good := map[string][]byte{"ca.pem": s.ca.PEM(), "secret": []byte("password=" + password)}
		write := func(name string, content []byte) {
			require.NoError(s, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
		for name, content := range good {
			write(name, content)
		}
		var err error
		s.clientConfig, err = config.FromMap(map[string]string{
			"security.protocol": "SASL_SSL", "ssl.ca.location": filepath.Join(dir, "ca.pem"), "sasl.mechanism": "PLAIN",
			"sasl.username":               "alice",
			"sasl.password":               fmt.Sprintf("${file:%s:password}", filepath.Join(dir, "secret")),
			"config.providers":            "file",
			"config.providers.file.class": "org.apache.kafka.common.config.provider.FileConfigProvider",
		})
		require.NoError(s, err)
		c, _ := s.start()
		for failed, name := range slices.Sorted(maps.Keys(good)) {
			write(name, []byte("half"))
			for range 2 {
				assert.Equal(s, observe.Reloads{Failed: uint64(failed) + 1, Failing: true}, c.Stats().Reloads, name)
			}
			write(name, good[name])
			assert.Equal(s, observe.Reloads{Failed: uint64(failed) + 1}, c.Stats().Reloads, name)
		}
	})
}
