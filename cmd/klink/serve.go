package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"unicode/utf8"

	"github.com/klink/klink/cmd/klink/internal/fleet"
	"github.com/klink/klink/cmd/klink/internal/stamped"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/klinktest"
)

const (
	settingsFile   = "client.properties"
	trustStoreFile = "truststore.pem"
	keyStoreFile   = "keystore.pem"
)

// serve keeps an endpoint up until ctx ends. If links is above zero, it shows the demo on it first.
func serve(ctx context.Context, out printer, dir string, links int) error {
	if dir == "" {
		return errors.New("--serve needs a directory")
	}
	// Java looks for a relative store in the working directory of whichever tool reads the settings.
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if !utf8.ValidString(dir) {
		return fmt.Errorf("--serve: Java's settings cannot name %q, which is not UTF-8: choose another directory", dir)
	}
	server, err := klinktest.Start(klinktest.Options{
		RequireClientCert: true, Topics: []string{"orders", "payments"}, Handler: fleet.Echo,
	})
	if err != nil {
		return failure{err}
	}
	defer server.Close()
	if err := stamped.Write(dir, clientFiles(server, dir)); err != nil {
		return fmt.Errorf("--serve: %s", text.Printable(err.Error()))
	}

	if links == 0 {
		showEndpoint(out, server)
	} else if err := showLinks(ctx, out, server, links); err != nil {
		return failure{err}
	}
	showHowToConnect(out, server.Addr(), dir)
	<-ctx.Done()
	return ctx.Err()
}

// clientFiles returns the files that a client needs. The settings come last, so that a script which waits for them
// finds the stores already written.
func clientFiles(server *klinktest.Server, dir string) []stamped.File {
	settings := server.Settings()
	// The stores go in files of their own, which tools that read no Java settings can use too.
	moveOut := func(name, locationKey string, inlineKeys ...string) stamped.File {
		file := stamped.File{Name: name}
		for _, key := range inlineKeys {
			file.Content = append(file.Content, settings[key]...)
			delete(settings, key)
		}
		settings[locationKey] = filepath.Join(dir, name)
		return file
	}
	trust := moveOut(trustStoreFile, "ssl.truststore.location", "ssl.truststore.certificates")
	keys := moveOut(keyStoreFile, "ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain")
	return []stamped.File{trust, keys, {Name: settingsFile, Content: []byte(properties.Format(settings))}}
}

func showHowToConnect(out printer, addr, dir string) {
	out.heading("Written to %s", dir)
	out.line("  %-17s  the address, a SCRAM login and the two stores", settingsFile)
	out.line("  %-17s  the endpoint's CA", trustStoreFile)
	out.line("  %-17s  a client certificate, which the endpoint requires", keyStoreFile)

	shell := localShell()
	settings := shell.quote(filepath.Join(dir, settingsFile))
	out.heading("Try these in another %s", shell.window)
	out.line("  klink probe -F %s", settings)
	out.line("  klink probe -F %s -X security.protocol=PLAINTEXT   # fails, and says why", settings)
	out.line("  kafka-topics%s --bootstrap-server %s --command-config %s --list", shell.scriptSuffix, addr, settings)
	out.line("  kafka-broker-api-versions%s --bootstrap-server %s --command-config %s",
		shell.scriptSuffix, addr, settings)
	out.heading("Serving until Ctrl-C. The files work for this run alone.")
}
