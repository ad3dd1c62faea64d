// Package clients runs franz-go, sarama and kafka-go over klink's dialer, against a real broker.
package clients
