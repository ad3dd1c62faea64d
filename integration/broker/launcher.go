package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// ErrNoLauncher means that this machine has neither a Docker engine nor Java with Maven.
var ErrNoLauncher = errors.New("no way to run Kafka")

// launcherVariable forces one launcher: "docker" or "jvm".
const launcherVariable = "KLINK_LAUNCHER"

// launcher is a way to run Kafka.
type launcher interface {
	fmt.Stringer
	site(dir directory, ports portRange) site
}

// site holds the paths and commands that differ between launchers.
type site struct {
	// These are as the broker sees them.
	dir, dataDir, java, classPath, bindHost string

	// start runs the start script, and prints the broker's log until it ends.
	start []string
	// tearDown removes whatever outlives the start command. It may be empty.
	tearDown []string
	// enter is put before a command to run it where the broker runs. It may be empty.
	enter []string
}

// missingError reports a tool that is not installed. It may skip a test, whereas any other error fails the test.
type missingError string

func (e missingError) Error() string { return string(e) }

func chooseLauncher(ctx context.Context, release Release) (launcher, error) {
	if release != "" {
		found, err := findJVMFor(ctx, release.pom())
		if _, missing := errors.AsType[missingError](err); missing {
			err = fmt.Errorf("%w: %w", ErrNoLauncher, err)
		}
		return found, err
	}
	switch forced := os.Getenv(launcherVariable); forced {
	case "docker":
		return findDocker(ctx)
	case "jvm":
		return findJVM(ctx)
	case "":
		return findAnyLauncher(ctx)
	default:
		return nil, fmt.Errorf("%s is %q: want docker or jvm", launcherVariable, forced)
	}
}

func findAnyLauncher(ctx context.Context) (launcher, error) {
	errs := make([]error, 0, 2)
	for _, find := range []func(context.Context) (launcher, error){findDocker, findJVM} {
		found, err := find(ctx)
		if _, missing := errors.AsType[missingError](err); !missing {
			return found, err
		}
		errs = append(errs, err)
	}
	return nil, fmt.Errorf("%w: %w, and %w", ErrNoLauncher, errs[0], errs[1])
}

// SharesLoopback reports whether a broker can reach a test's own servers. One in a container cannot.
func SharesLoopback(ctx context.Context) bool {
	chosen, _ := chooseLauncher(ctx, "")
	_, contained := chosen.(docker)
	return !contained
}
