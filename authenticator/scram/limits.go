package scram

import "fmt"

const (
	// minIterations is the floor of RFC 7677 and of Kafka. With fewer, a false server would get a proof
	// that is cheap to guess passwords against.
	minIterations = 4096
	// maxIterations bounds the CPU that a server can make a client spend, since a derivation cannot be
	// interrupted. Kafka stores at most 16,384, and librdkafka stops at this same figure, so a server
	// that asked for more would already shut out most clients.
	maxIterations = 1_000_000
	// maxSaltSize bounds a cached key, which keeps its salt. Kafka's salts have about 26 bytes.
	maxSaltSize = 1024
)

func checkKeyFactors(saltSize, iterations int) error {
	if iterations < minIterations || iterations > maxIterations {
		return fmt.Errorf("an iteration count of %d is outside %d to %d", iterations, minIterations, maxIterations)
	}
	if saltSize == 0 || saltSize > maxSaltSize {
		return fmt.Errorf("a salt of %d bytes is outside 1 to %d", saltSize, maxSaltSize)
	}
	return nil
}
