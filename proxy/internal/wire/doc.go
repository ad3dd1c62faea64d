// Package wire reads and rewrites the Kafka frames that pass through the proxy. It does no I/O.
//
// A frame here never includes its 4-byte length. No function changes or keeps a frame, and no error quotes one.
//
// Replies are walked by hand and spliced. kmsg allocates by counts that the peer gives, and decodes every partition
// of a Fetch reply, although almost none of those replies name a broker.
package wire
