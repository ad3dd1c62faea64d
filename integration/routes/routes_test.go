//go:build linux

package routes

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klink/klink"
	"github.com/klink/klink/config"
	"github.com/klink/klink/integration/internal/drive"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/probe"
	"github.com/klink/klink/selector"
)

func load(t *testing.T, more string) klink.Config {
	cfg, err := config.Load(settingsFile(t, more))
	require.NoError(t, err)
	return cfg
}

// produceAndConsume runs franz-go over the dialer.
func produceAndConsume(t *testing.T, cfg klink.Config) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	topic, err := kafka.Get(t).CreateTopic(ctx, 1)
	require.NoError(t, err)
	dialer, err := klink.NewDialer(cfg)
	require.NoError(t, err)
	client, err := kgo.NewClient(kgo.SeedBrokers(cfg.Brokers...), kgo.Dialer(dialer.DialContext),
		kgo.DefaultProduceTopic(topic.Name), kgo.ConsumeTopics(topic.Name))
	require.NoError(t, err)
	drive.Franz(t, client, client).Sequence(ctx, t, func(consumed int) bool { return consumed >= 3 })
}

// probeFailure runs the probe, and so a selector.
func probeFailure(t *testing.T, cfg klink.Config) *linkerr.Error {
	return probe.Run(t.Context(), cfg, probe.Options{Timeout: time.Minute}).Failure
}

func TestRecordsPassThroughAProxyThatResolvesTheName(t *testing.T) {
	withEachProxy(t, func(t *testing.T, p proxy) {
		cfg := load(t, "klink.via="+p.url(proxyPassword))
		require.Nil(t, probeFailure(t, cfg))
		produceAndConsume(t, cfg)
	})
}

func TestRecordsPassByConnectTo(t *testing.T) {
	cfg := load(t, fmt.Sprintf("klink.connect.to=%s=%s", advertised, kafka.Get(t).Addr(listener)))
	require.Nil(t, probeFailure(t, cfg))
	produceAndConsume(t, cfg)
}

// failures returns how a link to addr fails under the selector, and how under the dialer.
func failures(t *testing.T, via, addr string) []*linkerr.Error {
	cfg := klink.Config{Brokers: []string{addr}}
	cfg.Via = selector.ProxyURL(via)
	dialer, err := klink.NewDialer(cfg)
	require.NoError(t, err)
	_, err = dialer.DialContext(t.Context(), "tcp", addr)
	var ofDialer *linkerr.Error
	require.ErrorAs(t, err, &ofDialer)
	return []*linkerr.Error{probeFailure(t, cfg), ofDialer}
}

func TestAWrongOrMissingProxyPasswordIsFinal(t *testing.T) {
	withEachProxy(t, func(t *testing.T, p proxy) {
		for via, advice := range map[string]string{
			p.url("hunter-three"): "the password", p.scheme + "://" + p.addr: "wants a login",
		} {
			for _, failure := range failures(t, via, advertised) {
				require.ErrorIs(t, failure, linkerr.RouteFailed)
				assert.False(t, failure.Retriable)
				assert.Contains(t, failure.Hint, p.addr)
				assert.Contains(t, failure.Hint, advice)
				assert.NotContains(t, failure.Error(), "hunter")
			}
		}
	})
}

func TestABrokerThatIsDownBehindAProxyIsRetriable(t *testing.T) {
	withEachProxy(t, func(t *testing.T, p proxy) {
		// tinyproxy answers 500, which does not say who is at fault.
		want := map[string]linkerr.Cause{"socks5": linkerr.Refused, "http": linkerr.RouteFailed}[p.scheme]
		for _, failure := range failures(t, p.url(proxyPassword), hiddenHost+":"+freePort(t)) {
			require.ErrorIs(t, failure, want)
			assert.True(t, failure.Retriable)
			assert.Contains(t, failure.Hint, p.addr)
		}
	})
}

func TestTheCommandProbesAndDiagnosesThroughAProxy(t *testing.T) {
	withEachProxy(t, func(t *testing.T, p proxy) {
		settings, program := settingsFile(t, ""), filepath.Join(t.TempDir(), "klink")
		build := exec.CommandContext(t.Context(), "go", "build", "-C", "../..", "-o", program, "./cmd/klink")
		output, err := build.CombinedOutput()
		require.NoError(t, err, string(output))
		run := func(args ...string) (string, error) {
			args = append([]string{"probe", "-F", settings, "--timeout", "1m", "--via", p.url(proxyPassword)}, args...)
			output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
			assert.NotContains(t, string(output), proxyPassword)
			return string(output), err
		}

		text, err := run()
		assert.NoError(t, err, text)
		assert.Contains(t, text, "via "+p.scheme+"://"+p.addr)
		text, err = run("--json", "-b", hiddenHost+":1",
			"--connect-to", fmt.Sprintf("%s:1=127.0.0.1:%d", hiddenHost, relayPort))
		assert.NoError(t, err, text)

		// Only the probe's extra connections can find out that the listener has SASL as well as TLS.
		text, err = run("-X", "security.protocol=PLAINTEXT")
		assert.Error(t, err)
		assert.Contains(t, text, "the listener speaks SASL_SSL")
	})
}
