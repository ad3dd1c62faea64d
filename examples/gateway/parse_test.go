package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOnlyAProduceWithAcksZeroGetsNoReply(t *testing.T) {
	formatters := []*kmsg.RequestFormatter{kmsg.NewRequestFormatter(), kmsg.NewRequestFormatter(kmsg.FormatterClientID("\x00\x00id"))}
	for version := range new(kmsg.ProduceRequest).MaxVersion() + 1 {
		for _, transaction := range []*string{nil, new(""), new(strings.Repeat("\x00", 300))} {
			for _, acks := range []int16{-1, 0, 1} {
				for _, formatter := range formatters {
					request := &kmsg.ProduceRequest{Version: version, TransactionID: transaction, Acks: acks, TimeoutMillis: -1}
					assert.Equal(t, acks != 0, getsReply(formatter.AppendRequest(nil, request, 0)[4:]), "%+v", request)
				}
			}
		}
	}
	assert.True(t, getsReply(frame(&kmsg.FetchRequest{}, 0)[4:]))
}

// taggedProduce is version 9 up to its acks, with a null client id, two tags in its header, and no transaction.
var taggedProduce = []byte{0, 0, 0, 9, 0, 0, 0, 1, 0xff, 0xff, 2, 1, 3, 7, 7, 7, 5, 0, 0}

func TestTagsInTheHeaderAreSkipped(t *testing.T) {
	assert.False(t, getsReply(slices.Concat(taggedProduce, []byte{0, 0})))
	assert.True(t, getsReply(slices.Concat(taggedProduce, []byte{0, 1})))
}

func TestAReplyThatIsNoListIsRefused(t *testing.T) {
	for _, bad := range [][]byte{nil, reply(0, 1), (&kmsg.ApiVersionsResponse{ErrorCode: 35}).AppendTo(reply(0, 0))} {
		_, err := readVersions(bad)
		assert.Error(t, err, "%x", bad)
	}
}

func TestUsersAreReadAsPeopleSaveThem(t *testing.T) {
	users, err := readUsers(writeFile(t, "\ufeffalice=a=b#c\r\n\r\n  # bob=gone\r\n\tzoë = two words \r\ncarol=c"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"alice": "a=b#c", "zoë": "two words", "carol": "c"}, users)

	users, err = readUsers(writeFile(t, "\xff\xfea\x00=\x00\xe9\x00\r\x00\n\x00"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "é"}, users, "UTF-16")
}

func TestABadFileOfUsersIsRefusedAndNotQuoted(t *testing.T) {
	var crowd strings.Builder
	for n := range maxUsers + 1 {
		fmt.Fprintf(&crowd, "user%d=secret\n", n)
	}
	for content, want := range map[string]string{
		"":                               " has no user",
		"\nalice secret":                 ", line 2: want name=password",
		"alice=":                         ", line 1: want name=password",
		"=secret":                        ", line 1: want name=password",
		"alice=secret\nalice=other":      ", line 2: the user is listed already",
		"alice=caf\xe9":                  ", line 1: the text is not UTF-8",
		strings.Repeat("secret", 11_000): " has a line of over 64 KiB",
		crowd.String():                   ", line 10001: there are over 10000 users",
	} {
		path := writeFile(t, content)
		_, err := readUsers(path)
		assert.EqualError(t, err, path+want)
	}
}
