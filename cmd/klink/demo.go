package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/cmd/klink/internal/fleet"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

const (
	// maxDemoLinks stays within the 16,384 ephemeral ports of macOS.
	maxDemoLinks  = 10_000
	demoRounds    = 10
	demoFrameSize = 1024
)

func newDemoCommand() *cobra.Command {
	var links int
	var dir string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Open SASL_SSL links to a built-in endpoint, and show each stage",
		Long: "Demo starts a Kafka endpoint inside this process, opens SASL_SSL links to it through one\n" +
			"selector, and exchanges frames on all of them. It needs no broker, and stays on loopback.\n\n" +
			"With --serve it keeps the endpoint up until Ctrl-C, for klink probe and Kafka's own tools\n" +
			"to connect to. It then opens links of its own only if --links is given too.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if links < 1 || links > maxDemoLinks {
				return fmt.Errorf("--links must be from 1 to %d, not %d", maxDemoLinks, links)
			}
			out := printer{command.OutOrStdout()}
			if command.Flags().Changed("serve") {
				if !command.Flags().Changed("links") {
					links = 0
				}
				return serve(command.Context(), out, dir, links)
			}
			if err := runDemo(command.Context(), out, links); err != nil {
				return failure{err}
			}
			return nil
		},
	}
	command.Flags().IntVar(&links, "links", 100, fmt.Sprintf("open `N` links, from 1 to %d", maxDemoLinks))
	command.Flags().StringVar(&dir, "serve", "",
		"keep the endpoint up, and write a client.properties and its stores into `DIR`")
	completeFlag(command, "serve", completeDirectory)
	return command
}

func runDemo(ctx context.Context, out printer, count int) error {
	server, err := klinktest.Start(klinktest.Options{Handler: fleet.Echo})
	if err != nil {
		return err
	}
	defer server.Close()
	return showLinks(ctx, out, server, count)
}

func showEndpoint(out printer, server *klinktest.Server) {
	out.line("A %s endpoint listens on %s, inside this process.", server.Config().Protocol(), server.Addr())
}

func showLinks(ctx context.Context, out printer, server *klinktest.Server, count int) error {
	links, err := fleet.New(server.Config())
	if err != nil {
		return err
	}
	defer links.Close()
	if err := fleet.CheckDescriptors(count); err != nil {
		return err
	}

	showEndpoint(out, server)
	if err := showFirstLink(ctx, out, links); err != nil {
		return err
	}
	if err := showAllLinks(ctx, out, links, count); err != nil {
		return err
	}
	return showWrongPassword(ctx, out, server)
}

// showFirstLink opens one link before the others, so that its timings include no waiting for them.
func showFirstLink(ctx context.Context, out printer, links *fleet.Fleet) error {
	out.heading("The first link, stage by stage")
	if err := links.GrowTo(ctx, 1); err != nil {
		return err
	}
	first := links.Infos()[0]
	for _, timing := range first.Timings {
		out.timed(string(timing.Stage), timing.Duration, "%s", findings(timing.Stage, first.Peer))
	}
	return nil
}

func findings(stage linkerr.Stage, peer transport.Peer) string {
	switch stage {
	case linkerr.StageDNS:
		return peer.Remote.Addr().String()
	case linkerr.StageTCP:
		return "from port " + fmt.Sprint(peer.Local.Port())
	case linkerr.StageTLS:
		return fmt.Sprintf("%s, %s, signed by %s", tls.VersionName(peer.TLS.Version),
			tls.CipherSuiteName(peer.TLS.CipherSuite), peer.TLS.PeerCertificates[0].Issuer.CommonName)
	case linkerr.StageSASL:
		return fmt.Sprintf("%s, out of %s", peer.SASL.Mechanism, strings.Join(peer.SASL.Offered, ", "))
	default:
		return ""
	}
}

func showAllLinks(ctx context.Context, out printer, links *fleet.Fleet, count int) error {
	out.heading("%s on one selector, polled by one goroutine", plural(count, "link"))
	if count > 1 {
		start := time.Now()
		if err := links.GrowTo(ctx, count); err != nil {
			return err
		}
		out.timed("open", time.Since(start), "%d more logged in, %d on a resumed TLS session", count-1, links.Resumed())
	}
	start := time.Now()
	echoed, err := links.Exchange(ctx, demoRounds, demoFrameSize)
	if err != nil {
		return err
	}
	out.timed("echo", time.Since(start), "%d frames of %d bytes came back, every byte checked", echoed, demoFrameSize)
	return nil
}

func showWrongPassword(ctx context.Context, out printer, server *klinktest.Server) error {
	out.heading("A wrong password, on purpose")
	user, _ := server.Credentials()
	config := server.Config()
	config.SASL = scram.SHA512(user, "not the password")
	links, err := fleet.New(config)
	if err != nil {
		return err
	}
	defer links.Close()

	err = links.GrowTo(ctx, 1)
	if err == nil {
		return errors.New("a wrong password was accepted")
	}
	refusal, ok := errors.AsType[*linkerr.Error](err)
	if !ok || refusal.Cause != linkerr.BadCredentials {
		return err
	}
	out.linkError(refusal)
	return nil
}
