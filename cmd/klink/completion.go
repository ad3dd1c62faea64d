package main

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// commonSettings are the keys that -X completes, with their values where those are a short list.
// Passwords are left out, since they do not belong on a command line.
var commonSettings = map[string][]string{
	"security.protocol":                     {"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"},
	"sasl.mechanism":                        {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI"},
	"sasl.username":                         nil,
	"sasl.kerberos.service.name":            nil,
	"sasl.oauthbearer.token.endpoint.url":   nil,
	"ssl.ca.location":                       nil,
	"ssl.certificate.location":              nil,
	"ssl.key.location":                      nil,
	"ssl.enabled.protocols":                 {"TLSv1.2", "TLSv1.3"},
	"ssl.endpoint.identification.algorithm": {"https"},
	"ssl.keystore.location":                 nil,
	"ssl.keystore.type":                     {"JKS", "PKCS12", "PEM"},
	"ssl.truststore.location":               nil,
	"ssl.truststore.type":                   {"JKS", "PKCS12", "PEM"},
}

// addCompletion adds the completion command. The root must have its other commands and its output already.
func addCompletion(root *cobra.Command) {
	// Complete no file names by default. The few flags that take a file ask for them.
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	// By default cobra answers an unknown shell by printing its help and exiting with 0. A shell that sources the
	// output would then run the help text.
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("name a shell: bash, zsh, fish or powershell")
	}
}

// completeFlag registers how to complete a flag. It panics if the command has no such flag.
func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

var (
	completeFile      = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	completeDirectory = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)

func completeSetting(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var offers []cobra.Completion
	directive := cobra.ShellCompDirectiveNoFileComp
	if key, _, hasValue := strings.Cut(typed, "="); hasValue {
		for _, value := range commonSettings[key] {
			offers = append(offers, key+"="+value)
		}
	} else {
		directive |= cobra.ShellCompDirectiveNoSpace
		for _, key := range slices.Sorted(maps.Keys(commonSettings)) {
			offers = append(offers, key+"=")
		}
	}
	return slices.DeleteFunc(offers, func(offer string) bool { return !strings.HasPrefix(offer, typed) }), directive
}
