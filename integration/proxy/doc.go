// Package gateway runs five Kafka clients, each with its own TLS and SASL, through examples/gateway to a
// real broker.
package gateway
