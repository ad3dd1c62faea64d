package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/klink/klink"
)

// routeFlags say how to reach the brokers. They become settings, so package config checks them.
type routeFlags struct {
	via       string
	connectTo []string
}

func (f *routeFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.via, "via", "", "go through the socks5:// or http:// proxy at `URL`, in place of klink.via")
	set.StringArrayVar(&f.connectTo, "connect-to", nil,
		"remap an address, as `HOST:PORT=ADDR:PORT`, in place of klink.connect.to; may be repeated")
}

// override puts the flags that were given into settings. A flag with an empty value turns the file's setting off.
func (f *routeFlags) override(command *cobra.Command, settings map[string]string) {
	if command.Flags().Changed("via") {
		settings["klink.via"] = f.via
	}
	if command.Flags().Changed("connect-to") {
		settings["klink.connect.to"] = strings.Join(f.connectTo, ",")
	}
}

// viaPhrase names the forward proxy for the end of a sentence, or returns "" if there is none.
func viaPhrase(config klink.Config) string {
	if proxy := config.Via.String(); proxy != "" {
		return " via " + proxy
	}
	return ""
}
