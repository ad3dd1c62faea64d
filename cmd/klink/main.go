// Klink diagnoses the links to a Kafka cluster, runs a proxy that secures links for other clients, and has a demo.
//
//	klink probe [-b|--bootstrap-server HOST:PORT,...] [-F|--command-config FILE] [-X key=value]...
//	            [--timeout 10s] [--bootstrap-only] [--renew] [--json]
//	klink proxy [-F FILE] [--listen HOST:PORT] [--server-config FILE] [--metrics HOST:PORT] ...
//	klink demo  [--links N] [--serve DIR]
//	klink completion bash|zsh|fish|powershell
//	klink --version
//
// The exit status is 0 if every link worked, 1 if one failed, 2 after wrong usage or settings, and 130 after
// Ctrl-C.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130 // as shells report SIGINT
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	// Restore the default handler after the first Ctrl-C, so that a second one kills a slow shutdown.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (exitStatus int) {
	root := &cobra.Command{
		Use:           "klink",
		Short:         "Secure links to Kafka, many on one selector",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name a command, such as probe, proxy or demo")
		},
	}
	root.Flags().Bool("version", false, "print the versions of klink and Go") // Cobra's own would take -v too.
	probeCommand := newProbeCommand()
	root.AddCommand(probeCommand, newProxyCommand(), newDemoCommand())
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return withoutValues(err) })
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addCompletion(root)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if command == root {
		err = withoutValues(err)
	}
	exitStatus, message := explain(err, command)
	switch {
	case errors.As(err, new(reported)):
	case command == probeCommand && asksForJSON(args):
		writeJSON(stdout, usageReport(err, command))
	default:
		for line := range strings.Lines("klink: " + message) {
			printer{stderr}.line("%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
		}
	}
	return exitStatus
}

// quotedValue matches the part of a cobra error that repeats what was typed after a key or a short flag.
var quotedValue = regexp.MustCompile(`(?s)(=| in -).*|(--[\w.-]*):.*`)

// withoutValues keeps the value of a mistyped -X, which may be a secret, out of an error.
func withoutValues(err error) error {
	return errors.New(quotedValue.ReplaceAllString(err.Error(), "$2"))
}

// reported marks an error that the command's output has shown already.
type reported struct{ error }

func (r reported) Unwrap() error { return r.error }

// failure marks the error of a command that was used correctly. Any unmarked error, including
// cobra's, means wrong usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// badSettings marks an error in the settings, for which --help would be no use.
type badSettings struct{ error }

func (b badSettings) Unwrap() error { return b.error }

func explain(err error, command *cobra.Command) (exitStatus int, message string) {
	// The library's errors start with "klink: ", and the caller adds that prefix too.
	message = strings.TrimSpace(strings.TrimPrefix(err.Error(), "klink: "))
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted, "interrupted"
	case errors.Is(err, errors.ErrUnsupported):
		return exitFailed, fmt.Sprintf("a selector is unsupported on %s: it needs Unix or Windows", runtime.GOOS)
	case errors.As(err, new(badSettings)):
		return exitUsage, message
	case errors.As(err, new(failure)):
		return exitFailed, message
	default:
		return exitUsage, fmt.Sprintf("%s\nRun '%s --help' for usage.", message, command.CommandPath())
	}
}

// version includes the Go release, because klink's TLS comes from Go's standard library.
func version() string {
	module := "(unknown)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		module = build.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
