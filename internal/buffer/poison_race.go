//go:build race

package buffer

// poison makes a read after release show up as wrong bytes.
func poison(content []byte) {
	if len(content) == 0 {
		return
	}
	content[0] = 0xDB
	// Doubling copies are far quicker than a loop over bytes under the race detector.
	for filled := 1; filled < len(content); filled *= 2 {
		copy(content[filled:], content[:filled])
	}
}
