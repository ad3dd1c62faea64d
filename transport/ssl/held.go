package ssl

const (
	// usualHandshake is above the input of an ordinary handshake, whose memory every link has.
	usualHandshake = 8 << 10
	// keptFactor bounds what crypto/tls keeps for each byte of handshake messages: a buffer that has doubled, and
	// the parsed certificates.
	keptFactor = 4
)

// held returns the layer's part of [transport.Status.Held]. crypto/tls does not show its buffers, and never shrinks
// the one for handshake messages, so that one is estimated from the input.
func (l *layer) held() int {
	return l.wire.in.Held() + l.wire.out.Held() + keptFactor*max(l.handshakeSize+l.withoutData-usualHandshake, 0)
}
