// Klink shows secure links to Kafka at work.
//
//	klink demo [--links N]
//
// The exit status is 0 if every link worked, 1 if one failed, 2 after wrong usage and 130 after Ctrl-C.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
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
	// Should the clean end be slow, a second Ctrl-C kills.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (exitStatus int) {
	root := &cobra.Command{
		Use:               "klink",
		Short:             "Secure links to Kafka, many on one selector",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              func(*cobra.Command, []string) error { return errors.New("name a command, such as demo") },
	}
	root.AddCommand(newDemoCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	exitStatus, message := explain(err, command)
	root.PrintErrln("klink:", message)
	return exitStatus
}

// failure marks the error of a command that was used correctly. Any other, cobra's too, is wrong usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func explain(err error, command *cobra.Command) (exitStatus int, message string) {
	// The library's errors name it, as the caller is about to.
	message = strings.TrimSpace(strings.TrimPrefix(err.Error(), "klink: "))
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted, "interrupted"
	case errors.Is(err, errors.ErrUnsupported):
		return exitFailed, fmt.Sprintf("a selector is unsupported on %s: it needs a Unix system, such as Linux or macOS", runtime.GOOS)
	case errors.As(err, new(failure)):
		return exitFailed, message
	default:
		return exitUsage, fmt.Sprintf("%s\nRun '%s --help' for usage.", message, command.CommandPath())
	}
}
