// Package integration tests klink against a real Apache Kafka broker. It is a module of its own,
// so that the clients it uses never reach a program that imports klink.
package integration
