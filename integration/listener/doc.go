// Package listener tests config.LoadServer against Kafka's own client and validator of tokens. It needs no broker.
package listener
