package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klink/klink"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/oauth"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/proxy"
)

type proxyFlags struct {
	settings settingsFlags
	route    routeFlags
	// config has the flags that need no parsing.
	config                       proxy.Config
	ports, serverConfig, metrics string
	as                           []string
	json                         bool
}

func newProxyCommand() *cobra.Command {
	var flags proxyFlags
	command := &cobra.Command{
		Use:   "proxy",
		Short: "Give any Kafka client secure links to a whole cluster",
		Long: "Proxy takes Kafka clients on a local port, and holds their TLS and SASL links to the brokers.\n" +
			"It serves each broker on a port or a name of its own, and gives clients only those addresses.\n\n" +
			"SIGTERM or Ctrl-C starts a drain, and a second one ends the proxy at once.\n" +
			"Exit status: 0 after a drain, 1 if a port cannot be opened, 2 after wrong usage or settings.",
		Example: "  klink proxy -F client.properties\n" +
			"  klink proxy -F client.properties --server-config server.properties --listen :9093 --ports 9100-9199",
		Args: flagsOnly,
		RunE: func(command *cobra.Command, _ []string) error { return runProxy(command, flags) },
	}
	set := command.Flags()
	set.SortFlags = false
	flags.settings.register(command)
	flags.route.register(command)
	set.StringVar(&flags.config.Listen, "listen", proxy.DefaultListen, "let clients bootstrap from `HOST:PORT`")
	set.StringVar(&flags.config.Advertise, "advertise", "", "give clients this `HOST`, not the one that they used")
	set.StringVar(&flags.ports, "ports", "", "serve brokers on the ports `FROM-TO`, in place of any free ones")
	set.StringVar(&flags.config.SNI, "sni", "", "use one TLS port, and a `PATTERN` such as b{id}.example.com")
	set.StringVar(&flags.serverConfig, "server-config", "", "read the TLS and SASL settings toward clients from `FILE`")
	set.StringArrayVar(&flags.as, "as", nil, "give a principal its own settings, as `PRINCIPAL=FILE`; may be repeated")
	set.BoolVar(&flags.config.AllowAnonymous, "allow-anonymous", false, "lend the login to anyone who can connect")
	set.StringSliceVar(&flags.config.Deny, "deny", nil, "refuse the requests `API,...`, such as DeleteTopics")
	set.StringVar(&flags.metrics, "metrics", "", "serve /metrics, /healthz and /readyz at `HOST:PORT`")
	set.DurationVar(&flags.config.Drain, "drain", proxy.DefaultDrain, "how long clients are served after a signal")
	set.BoolVar(&flags.json, "json", false, "log JSON objects, in place of key=value pairs")
	completeFlag(command, "server-config", completeFile)
	return command
}

func runProxy(command *cobra.Command, flags proxyFlags) error {
	signaled, stop := signal.NotifyContext(command.Context(), syscall.SIGTERM)
	defer stop()
	ctx, startDrain := context.WithCancel(context.WithoutCancel(signaled))
	context.AfterFunc(signaled, func() {
		signal.Reset(os.Interrupt, syscall.SIGTERM) // A second signal of either kind then kills.
		startDrain()
	})

	flags.config.Logger = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
	if flags.json {
		flags.config.Logger = slog.New(slog.NewJSONHandler(command.ErrOrStderr(), nil))
	}
	if err := flags.parse(command); err != nil {
		return err
	}
	if err := flags.load(ctx, command); err != nil {
		return err
	}
	p, err := proxy.Listen(flags.config)
	if err != nil {
		return explainListen(err, flags.config.Listen)
	}
	if flags.metrics != "" {
		server, err := serveMetrics(flags.metrics, p, flags.config.Logger)
		if err != nil {
			return failure{errors.Join(fmt.Errorf("--metrics: %w", err), p.Close())}
		}
		defer server.Close()
	}
	if err := p.Serve(ctx); err != nil {
		return failure{err}
	}
	flags.config.Logger.Info("stopped")
	return nil
}

// parse checks the flags that need no file.
func (f *proxyFlags) parse(command *cobra.Command) (err error) {
	// A script's variable that is not set must not turn a protection off.
	for _, name := range []string{"listen", "advertise", "ports", "sni", "server-config", "deny", "metrics"} {
		if flag := command.Flags().Lookup(name); flag.Changed && strings.Trim(flag.Value.String(), `[]", `) == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	// A flag that lacks its value takes the next word, which may be -Xkey=secret.
	values := []string{f.config.Listen, f.config.Advertise, f.config.SNI, f.serverConfig, f.metrics}
	isFlag := func(value string) bool { return strings.HasPrefix(value, "-") }
	if slices.ContainsFunc(slices.Concat(values, f.as, f.config.Deny), isFlag) {
		return errors.New("a flag lacks its value")
	}
	switch {
	case f.config.Drain < 0:
		return fmt.Errorf("--drain must be zero or more, not %v", f.config.Drain)
	case f.config.Drain == 0:
		f.config.Drain = -1 // In a proxy.Config, zero means the default.
	}
	if f.ports != "" {
		if f.config.Ports, err = proxy.ParsePortRange(f.ports); err != nil {
			return fmt.Errorf("--ports: %w", err)
		}
	}
	return nil
}

// load reads every file of settings into f.config, and logs their warnings.
func (f *proxyFlags) load(ctx context.Context, command *cobra.Command) error {
	overrides, err := f.settings.parse()
	if err != nil {
		return err
	}
	f.route.override(command, overrides)
	logReloads := config.WithReloadFailure(func(err error) {
		f.config.Logger.Warn("changed settings cannot be used, so the last good ones stay in use", "error", err.Error())
	})
	if f.config.Brokers, err = loadSettings(ctx, f.settings, overrides, logReloads); err != nil {
		return badSettings{err}
	}
	warnings := f.config.Brokers.Warnings
	if f.serverConfig != "" {
		if f.config.Clients, err = config.LoadServer(f.serverConfig, oauth.ServerOption(), logReloads); err != nil {
			return badSettings{err}
		}
		warnings = append(warnings, f.config.Clients.Warnings...)
	}

	f.config.As = map[string]klink.Config{}
	for _, as := range f.as {
		// The principal of a certificate has equals signs of its own, as in CN=alice.
		at := strings.LastIndex(as, "=")
		if at <= 0 || at == len(as)-1 {
			return errors.New("--as needs PRINCIPAL=FILE")
		}
		principal, file := as[:at], as[at+1:]
		if _, repeated := f.config.As[principal]; repeated {
			return fmt.Errorf("--as names %q twice", principal)
		}
		if f.config.As[principal], err = loadSettings(ctx, settingsFlags{file: file}, nil, logReloads); err != nil {
			// The principal shows where the value was split, which matters if the file's name has an equals sign.
			return badSettings{fmt.Errorf("--as, for the principal %q: %w", principal, err)}
		}
		warnings = append(warnings, f.config.As[principal].Warnings...)
	}
	for _, warning := range warnings {
		f.config.Logger.Warn(warning)
	}
	return nil
}

func explainListen(err error, listen string) error {
	switch {
	case errors.Is(err, proxy.ErrAnonymous):
		return badSettings{fmt.Errorf("anyone who can reach %s could use the proxy's login or certificate: "+
			"listen on loopback, make clients authenticate with --server-config, or pass --allow-anonymous", listen)}
	case errors.Is(err, linkerr.Config):
		return badSettings{err}
	default:
		return failure{err}
	}
}
