package offload

// QuickSize is the most bytes that a step of a login may parse or redact on the polling goroutine. That takes about as
// long as waking another thread. Kafka's largest reply in a login has about 600 bytes.
const QuickSize = 1 << 10

// Quick says that a call neither blocks nor computes for long, so it may run on the polling goroutine. Code outside
// this module cannot name the type, so it cannot make that claim.
type Quick bool
