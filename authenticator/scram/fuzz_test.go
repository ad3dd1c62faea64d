package scram_test

import (
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// FuzzMessages sends the same two messages to a server and to a client, each of which knows RFC 7677's login alone.
func FuzzMessages(f *testing.F) {
	server, client := rfcServer(f), rfcClient()
	f.Add(rfcClientFirst, rfcClientFinal)
	f.Add("n,a=a=2Cb,n=a=2Cb,r=x,k=v", "c=biws,r=x,p=")
	f.Add(rfcClientFirst, strings.Replace(rfcClientFinal, "p=d", "p=e", 1))
	f.Add(rfcServerFirst, rfcServerFinal)
	f.Add(rfcServerFirst, strings.Replace(rfcServerFinal, "v=6", "v=7", 1))
	f.Add(rfcServerFirst, rfcServerFinal+",k=v")
	f.Add(rfcServerFirst+",k=v", "e=invalid-proof")
	f.Add("r="+rfcNonce+",s="+rfcSalt+",i=4095", "v=")
	f.Fuzz(func(t *testing.T, first, final string) {
		checkServer(t, server, first, final)
		if !isCostly(first) {
			checkClient(t, client, first, final)
		}
	})
}

func checkServer(t *testing.T, server authenticator.ServerMechanism, first, final string) {
	exchange := startServer(t, server)
	_, identity, _ := exchange.Step(t.Context(), []byte(first))
	require.Nil(t, identity)
	signature, identity, err := exchange.Step(t.Context(), []byte(final))
	require.NotEqual(t, identity == nil, err == nil)
	if identity == nil {
		require.NotContains(t, err.Error(), rfcClientNonce, "the error quotes a message")
		return
	}
	require.Equal(t, rfcServerFinal, string(signature))
	require.Equal(t, rfcUser, identity.Principal)
	require.True(t, strings.HasSuffix(first, ",n=user,r="+rfcClientNonce))
	signed, proof, _ := strings.Cut(final, ",p=")
	require.Equal(t, rfcClientFinal, signed+",p="+encode(decode(t, proof)))
}

var safeChallenge = regexp.MustCompile(`^r=` + rfcClientNonce + `[^,]+,s=[^,]+,i=\+?(\d+)(,|$)`)

func iterationsOf(challenge string) (iterations int) {
	if match := safeChallenge.FindStringSubmatch(challenge); match != nil {
		iterations, _ = strconv.Atoi(match[1])
	}
	return iterations
}

// isCostly marks a challenge that is within the limit, and would take the time of thousands of others.
func isCostly(challenge string) bool {
	iterations := iterationsOf(challenge)
	return iterations > 5000 && iterations <= 1_000_000
}

// hasRFCSignature compares the decoded bytes, since base64 has several spellings for them.
func hasRFCSignature(final string) bool {
	field, _, _ := strings.Cut(final, ",")
	encoded, labelled := strings.CutPrefix(field, "v=")
	signature, err := base64.StdEncoding.DecodeString(encoded)
	return labelled && err == nil && "v="+encode(signature) == rfcServerFinal
}

func checkClient(t *testing.T, client authenticator.Mechanism, first, final string) {
	exchange, _ := openClient(t, client)
	proof, done, err := exchange.Step(t.Context(), []byte(first))
	require.False(t, done)
	if err != nil {
		require.Empty(t, proof)
	} else {
		require.GreaterOrEqual(t, iterationsOf(first), 4096, "a proof went to an unsafe challenge")
	}
	_, done, err = exchange.Step(t.Context(), []byte(final))
	require.Equal(t, first == rfcServerFirst && hasRFCSignature(final), done)
	if !done {
		require.ErrorAs(t, err, new(*linkerr.Error))
		require.NotContains(t, err.Error(), rfcPassword)
	}
}
