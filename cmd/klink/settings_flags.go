package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func (f *settingsFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringArrayVarP(&f.servers, "bootstrap-server", "b", nil, "connect to `HOST:PORT,...` in place of bootstrap.servers")
	set.StringVarP(&f.file, "command-config", "F", "", "read Java or librdkafka settings from `FILE`")
	set.StringVar(&f.prefix, "prefix", "", "read the file's keys that start with `PREFIX`, such as spring.kafka.")
	set.StringVar(&f.env, "env", "", "read the variables that start with `PREFIX`, such as KAFKA_")
	set.StringArrayVarP(&f.overrides, "property", "X", nil, "set `key=value`, over the file; may be repeated")
	completeFlag(command, "command-config", completeFile)
	completeFlag(command, "property", completeSetting)
}

// flagsOnly refuses arguments without repeating them. One may be the rest of a secret that has a blank in it.
func flagsOnly(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return errors.New(command.Name() +
		" takes flags alone: put an address after -b, a file after -F, and quotes around a -X that has blanks")
}
