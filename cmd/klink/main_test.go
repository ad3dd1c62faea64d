package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/internal/testkit/cloudtest"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

func TestMain(m *testing.M) {
	cloudtest.Isolate() // It also runs in each klink that a script starts.
	testscript.Main(m, map[string]func(){"klink": main})
}

func TestScripts(t *testing.T) {
	leaktest.Check(t)
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is exec for a program that must fail with a given status: exits STATUS PROGRAM ARGS...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

func TestExplainErrorsThatNoScriptCanCause(t *testing.T) {
	leaktest.Check(t)
	for want, err := range map[string]error{
		"^a selector is unsupported on ": fmt.Errorf("no poller: %w", errors.ErrUnsupported),
		"^broker:9093: tcp: refused":     linkerr.New(linkerr.Refused, nil).At("broker:9093", linkerr.StageTCP),
	} {
		status, message := explain(failure{err}, newDemoCommand())
		assert.Equal(t, 1, status)
		assert.Regexp(t, want, message)
	}
}
