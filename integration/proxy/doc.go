// Package proxy runs five Kafka clients through the built `klink proxy`, in each of its modes, to three real brokers.
package proxy
