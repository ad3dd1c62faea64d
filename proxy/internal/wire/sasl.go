package wire

import "github.com/twmb/franz-go/pkg/kmsg"

const illegalSASLState = 34

// RefuseSASL answers a SaslHandshake or SaslAuthenticate request as a Kafka listener without SASL does, with error 34.
// For any other request it returns nil.
func RefuseSASL(r Request) []byte {
	var reply kmsg.Response
	switch r.Key {
	case keySaslHandshake:
		reply = &kmsg.SASLHandshakeResponse{Version: r.Version, ErrorCode: illegalSASLState}
	case keySaslAuthenticate:
		reply = &kmsg.SASLAuthenticateResponse{
			Version:      r.Version,
			ErrorCode:    illegalSASLState,
			ErrorMessage: new("the proxy does not expect a SASL login on this link"),
		}
	default:
		return nil
	}
	header := appendInt32(nil, r.CorrelationID)
	if reply.IsFlexible() {
		header = appendUvarint(header, 0) // No tagged fields.
	}
	return reply.AppendTo(header)
}

// StartsRawTokens reports whether r is a SaslHandshake v0. If that succeeds, tokens follow in frames without a header.
func StartsRawTokens(r Request) bool { return r.Key == keySaslHandshake && r.Version == 0 }
