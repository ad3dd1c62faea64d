package probe

import (
	"github.com/klink/klink/internal/socket/route"
	"github.com/klink/klink/linkerr"
)

// routeFailure returns the failure of a link that has a route and has not reached the broker, or else nil.
// The hint of such a failure names the proxy or the entry of ConnectTo, so no other advice replaces it.
func (c *check) routeFailure() *linkerr.Error {
	failure := c.link.Failure
	routes, err := route.New(route.URL(c.run.config.Via), c.run.config.ConnectTo)
	path := routes.To(c.link.Addr)
	switch {
	case err != nil || path.Direct() || failure.Stage != linkerr.StageDNS && failure.Stage != linkerr.StageTCP:
		return nil
	case failure.Cause == linkerr.Timeout: // The probe's time ends before the selector's, so the selector has not explained it.
		return path.Explain(failure)
	default:
		return failure
	}
}
