package observe_test

import (
	"fmt"
	"log"

	"github.com/klink/klink"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/observe"
)

func Example() {
	server, err := klinktest.Start(klinktest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	config := server.Config()
	config.Trace.StageDone = func(e observe.Event) { fmt.Println("link", e.ID, "has done", e.Stage) }
	dialer, err := klink.NewDialer(config)
	if err != nil {
		log.Panic(err)
	}
	conn, err := dialer.Dial("tcp", server.Addr())
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()

	stats := dialer.Stats()
	fmt.Println(stats.Logins, "login,", stats.FailedLogins, "failed")
	for _, link := range dialer.LinkStats() {
		fmt.Println("link", link.ID, "uses", link.Cipher.Version)
	}
	// Output:
	// link 1 has done tcp
	// link 1 has done tls
	// link 1 has done sasl
	// 1 login, 0 failed
	// link 1 uses TLS 1.3
}
