package linkerr_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func TestAnErrorIsOnePrintableLine(t *testing.T) {
	leaktest.Check(t)
	for want, failure := range map[string]*linkerr.Error{
		`klink: b:1: tls: closed: one\ntwo (do\tthis)`: {
			Addr: "b:1", Stage: linkerr.StageTLS, Cause: linkerr.Closed, Err: errors.New("one\ntwo"), Hint: "do\tthis",
		},
		"klink: b:1: dns": {Addr: "b:1", Stage: linkerr.StageDNS, Cause: linkerr.DNS},
		"klink: idle":     {Cause: linkerr.Idle},
	} {
		assert.EqualError(t, failure, want)
	}
}

func TestTheCauseAndTheDetailShowThroughWrapping(t *testing.T) {
	leaktest.Check(t)
	err := fmt.Errorf("outer: %w", linkerr.Errorf(linkerr.Closed, "inner: %w", io.EOF))
	assert.ErrorIs(t, err, linkerr.Closed)
	assert.ErrorIs(t, err, io.EOF)
	assert.NotErrorIs(t, err, linkerr.Timeout)
	assert.True(t, linkerr.IsRetriable(err))
	assert.False(t, linkerr.IsRetriable(io.EOF))
}

// A layer may return one error value for many links.
func TestFromAndAtFillInACopy(t *testing.T) {
	leaktest.Check(t)
	shared := linkerr.New(linkerr.UnknownCA, nil)
	linkerr.From(fmt.Errorf("wrapped: %w", shared), linkerr.Closed).Hint = "changed"
	located := shared.At("b:1", linkerr.StageTLS).At("other:2", linkerr.StageData)

	assert.Equal(t, linkerr.New(linkerr.UnknownCA, nil), shared)
	assert.Equal(t, "b:1", located.Addr)
	assert.Equal(t, linkerr.StageTLS, located.Stage)
	assert.Equal(t, shared, linkerr.From(shared, linkerr.Closed))
	assert.Equal(t, linkerr.New(linkerr.Closed, io.EOF), linkerr.From(io.EOF, linkerr.Closed))
}

func TestEveryStableCauseHasItsAdvice(t *testing.T) {
	leaktest.Check(t)
	for retriable, causes := range map[bool]string{
		true: "dns refused unreachable route-failed peer-requires-sasl credentials-unavailable " +
			"timeout closed idle session-expired",
		false: `config peer-speaks-tls peer-not-tls peer-without-sasl peer-not-kafka unknown-ca name-mismatch
			cert-expired
			cert-invalid client-cert-required client-cert-refused tls-no-overlap mechanism-unsupported bad-credentials
			server-unverified frame-too-large protocol`,
	} {
		for cause := range strings.FieldsSeq(causes) {
			failure := linkerr.New(linkerr.Cause(cause), nil)
			assert.NotEmpty(t, failure.Hint, cause)
			assert.Equal(t, retriable, linkerr.IsRetriable(failure), cause)
		}
	}
}
