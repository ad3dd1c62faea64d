package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/cmd/klink/internal/fleet"
	"github.com/klink/klink/cmd/klink/internal/stamped"
	"github.com/klink/klink/internal/printable"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/klinktest"
)

const (
	settingsFile   = "client.properties"
	trustStoreFile = "truststore.pem"
	keyStoreFile   = "keystore.pem"
)

const storesFormat = `ssl.truststore.type=PEM
ssl.truststore.location=%s
ssl.keystore.type=PEM
ssl.keystore.location=%s
`

var storeSetting = regexp.MustCompile(`(?m)^ssl\..*\n`)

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
	server, err := klinktest.Start(klinktest.Options{RequireClientCert: true, Topics: []string{"orders", "payments"}, Handler: fleet.Echo})
	if err != nil {
		return failure{err}
	}
	defer server.Close()
	files, err := clientFiles(server, dir)
	if err != nil {
		return failure{err}
	}
	if err := stamped.Write(dir, files); err != nil {
		return fmt.Errorf("--serve: %s", printable.Line(err.Error()))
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

// clientFiles puts the settings last, so that a script that waits for them finds the stores too.
func clientFiles(server *klinktest.Server, dir string) ([]stamped.File, error) {
	keyStore, err := certs.EncodePEM(server.Config().TLS.Certificates[0])
	if err != nil {
		return nil, err
	}
	// The stores go in files of their own, which tools that read no Java settings can use too.
	settings := fmt.Appendf(storeSetting.ReplaceAll([]byte(server.Properties()), nil), storesFormat,
		properties.Escape(filepath.Join(dir, trustStoreFile)), properties.Escape(filepath.Join(dir, keyStoreFile)))
	return []stamped.File{
		{Name: trustStoreFile, Content: server.CA().PEM()},
		{Name: keyStoreFile, Content: keyStore},
		{Name: settingsFile, Content: settings},
	}, nil
}

func showHowToConnect(out printer, addr, dir string) {
	out.heading("Written to %s", dir)
	out.line("  %-17s  the address, a SCRAM login and the two stores", settingsFile)
	out.line("  %-17s  the endpoint's CA", trustStoreFile)
	out.line("  %-17s  a client certificate, which the endpoint requires", keyStoreFile)

	settings := shellWord(filepath.Join(dir, settingsFile))
	out.heading("Try these in another terminal")
	out.line("  klink probe -F %s", settings)
	out.line("  klink probe -F %s -X security.protocol=PLAINTEXT   # fails, and says why", settings)
	out.line("  kafka-topics.sh --bootstrap-server %s --command-config %s --list", addr, settings)
	out.line("  kafka-broker-api-versions.sh --bootstrap-server %s --command-config %s", addr, settings)
	out.heading("Serving until Ctrl-C. The files work for this run alone.")
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes text for a POSIX shell, in characters that are safe to print.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	if printable.Line(text) == text {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var octal strings.Builder
	for _, c := range []byte(text) {
		if plainWord.Match([]byte{c}) {
			octal.WriteByte(c)
		} else {
			fmt.Fprintf(&octal, `\%03o`, c)
		}
	}
	return "$'" + octal.String() + "'"
}
