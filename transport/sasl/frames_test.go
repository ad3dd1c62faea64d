package sasl_test

// Kafka's messages are spelled out here without kmsg, so that they check the encoding too.

import (
	"encoding/binary"
	"strings"
)

const (
	// firstID is the first of the correlation ids that are reserved for logins.
	firstID = 0x7ffffff8
	noTags  = "\x00"
	// endlessTags claims four billion tagged fields.
	endlessTags = "\xff\xff\xff\xff\x0f"
	plainToken  = "\x00alice\x00" + password
)

func i16(n int) string   { return string(binary.BigEndian.AppendUint16(nil, uint16(n))) }
func i32(n int) string   { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
func i64(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }

func str(s string) string     { return i16(len(s)) + s }
func blob(s string) string    { return i32(len(s)) + s }
func compact(s string) string { return string(binary.AppendUvarint(nil, uint64(len(s)+1))) + s }

func frame(parts ...string) string { return blob(strings.Join(parts, "")) }

// request comes from the client "c". In a flexible version, body starts with the header's tags.
func request(key, version, id int, body ...string) string {
	return frame(i16(key), i16(version), i32(id), str("c"), strings.Join(body, ""))
}

func api(key, oldest, newest int) string { return i16(key) + i16(oldest) + i16(newest) }

// versionsReply is in version 0.
func versionsReply(id, code int, apis ...string) string {
	return frame(i32(id), i16(code), i32(len(apis)), strings.Join(apis, ""))
}

func handshakeRequest(version, id int, mechanism string) string {
	return request(17, version, id, str(mechanism))
}

func handshakeReply(id, code int, mechanisms ...string) string {
	list := i32(len(mechanisms))
	for _, mechanism := range mechanisms {
		list += str(mechanism)
	}
	return frame(i32(id), i16(code), list)
}

// tokenRequest is SaslAuthenticate v1.
func tokenRequest(id int, token string) string { return request(36, 1, id, blob(token)) }

// tokenReply is SaslAuthenticate v1, without an error.
func tokenReply(id int, token string, lifetimeMillis int64) string {
	return frame(i32(id), i16(0), str(""), blob(token), i64(lifetimeMillis))
}

// errorReply is SaslAuthenticate v1.
func errorReply(id, code int, message string) string {
	return frame(i32(id), i16(code), str(message), blob(""), i64(0))
}

// plainExchanges has the PLAIN token and its acceptance in each version of SaslAuthenticate.
func plainExchanges(id int) []struct{ request, reply string } {
	return []struct{ request, reply string }{
		{request(36, 0, id, blob(plainToken)), frame(i32(id), i16(0), str(""), blob(""))},
		{tokenRequest(id, plainToken), tokenReply(id, "", 0)},
		{
			request(36, 2, id, noTags, compact(plainToken), noTags),
			frame(i32(id), noTags, i16(0), compact(""), compact(""), i64(0), noTags),
		},
	}
}
