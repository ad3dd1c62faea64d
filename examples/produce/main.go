// Produce sends one record to a Kafka cluster over SASL_SSL, and prints its offset.
//
//	KAFKA_PASSWORD=... go run ./examples/produce -broker broker-1:9093 -ca ca.pem -user alice \
//		-topic orders -value hello
//
// The topic must exist. The record goes to its partition 0.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/rpc"
)

const timeout = 30 * time.Second

func main() {
	var (
		broker    = flag.String("broker", "localhost:9093", "`host:port` of any broker's SASL_SSL listener")
		caFile    = flag.String("ca", "", "PEM `file` of the CAs to trust (default: the system's)")
		mechanism = flag.String("mechanism", "SCRAM-SHA-512", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
		user      = flag.String("user", "", "user `name`; the password is read from $KAFKA_PASSWORD")
		topic     = flag.String("topic", "", "`name` of an existing topic")
		value     = flag.String("value", "hello from klink", "the record's `text`")
	)
	flag.Parse()
	password := os.Getenv("KAFKA_PASSWORD")
	if *topic == "" || *user == "" || password == "" || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "produce needs -topic, -user and $KAFKA_PASSWORD, and takes only flags:")
		flag.PrintDefaults()
		os.Exit(2)
	}
	config, err := secureConfig(*caFile, *mechanism, *user, password)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	offset, err := produce(config, *broker, *topic, []byte(*value))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Printf("topic %s, partition %d, offset %d\n", *topic, partition, offset)
}

func secureConfig(caFile, mechanism, user, password string) (klink.Config, error) {
	config := klink.Config{TLS: &tls.Config{}}
	switch mechanism {
	case "PLAIN":
		config.SASL = plain.New(user, password)
	case "SCRAM-SHA-256":
		config.SASL = scram.SHA256(user, password)
	case "SCRAM-SHA-512":
		config.SASL = scram.SHA512(user, password)
	default:
		return config, errors.New("-mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	if caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return config, err
	}
	config.TLS.RootCAs = x509.NewCertPool()
	if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
		return config, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return config, nil
}

func produce(config klink.Config, bootstrap, topic string, value []byte) (offset int64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	client, err := rpc.NewClient(config)
	if err != nil {
		return 0, err
	}
	defer client.Close()

	leader, err := findLeader(ctx, client, bootstrap, topic)
	if err != nil {
		return 0, err
	}
	return appendRecord(ctx, client, leader, topic, value)
}
