package main

import (
	"errors"
	"strconv"

	"github.com/klink/klink/probe"
)

// requireFlag is the value of --require.
type requireFlag probe.Requirement

func (*requireFlag) Type() string { return "all|any|N" }

func (f *requireFlag) String() string {
	if probe.Requirement(*f) == probe.RequireAll {
		return "all"
	}
	return strconv.Itoa(int(*f))
}

func (f *requireFlag) Set(value string) error {
	switch count, err := strconv.Atoi(value); {
	case value == "all":
		*f = requireFlag(probe.RequireAll)
	case value == "any":
		*f = requireFlag(probe.RequireAny)
	case err == nil && count > 0:
		*f = requireFlag(count)
	default:
		return errors.New("it must be all, any, or a number above zero")
	}
	return nil
}
