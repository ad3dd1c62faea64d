package klinkprom_test

import (
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klink/klink"
	"github.com/klink/klink/klinkprom"
	"github.com/klink/klink/klinktest"
)

func ExampleNewCollector() {
	server, err := klinktest.Start(klinktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	dialer, err := klink.NewDialer(server.Config())
	if err != nil {
		log.Panic(err)
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(klinkprom.NewCollector("orders", dialer.Stats))

	conn, err := dialer.Dial("tcp", server.Addr())
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	// A program would serve the registry with promhttp.HandlerFor.
	families, err := registry.Gather()
	if err != nil {
		log.Panic(err)
	}
	for _, family := range families {
		if family.GetName() == "klink_logins_total" {
			fmt.Println(family.GetName(), family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	// Output: klink_logins_total 1
}
