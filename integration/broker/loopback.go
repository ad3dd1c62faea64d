package broker

import "context"

// SharesLoopback reports whether a broker can reach a test's own servers. One in a container cannot.
func SharesLoopback(ctx context.Context) bool {
	chosen, _ := chooseLauncher(ctx, "")
	_, contained := chosen.(docker)
	return !contained
}
