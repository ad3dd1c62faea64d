package route

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/klink/klink/linkerr"
)

// refusal is a proxy's reply that did not open a tunnel.
type refusal struct {
	reason reason
	// answer describes the reply. It never quotes the proxy's own text, which may repeat the password.
	answer string
}

type reason uint8

const (
	loginRefused reason = iota
	forbidden
	notAProxy
	// proxyError does not say whether the proxy or the broker is at fault.
	proxyError
	targetRefused
	targetUnreachable
)

// explainRefusal turns a refusal into an error with a cause and a hint. If the proxy works and the broker is down,
// the cause is the one that a direct link would have.
func (p Path) explainRefusal(r refusal) *linkerr.Error {
	// franz-go forgets a coordinator only after an error of this type.
	detail := &net.OpError{
		Op:  "dial",
		Err: fmt.Errorf("asked for %s, the proxy %v answered: %s", p.target, p.proxy, r.answer),
	}
	failure := linkerr.New(linkerr.RouteFailed, detail)
	hint := func(format string) string { return fmt.Sprintf(format, p.proxy) }
	switch r.reason {
	case loginRefused:
		failure.Retriable = false
		failure.Hint = hint("check the user name and the password for the proxy %v")
		if p.proxy.login == nil {
			failure.Hint = hint("the proxy %v wants a login: add USER:PASSWORD@ to its URL")
		}
	case forbidden:
		failure.Retriable = false
		failure.Hint = hint("the proxy %v does not allow this connection: " +
			"have its rules allow this client, host and port")
	case notAProxy:
		failure.Retriable = false
		failure.Hint = hint("check that %v is a forward proxy, with this scheme and this port")
	case proxyError:
		failure.Hint = hint("check that the proxy %v can resolve and reach that address, " +
			"and that something listens there; the proxy's log has the reason")
	case targetRefused:
		failure.Cause = linkerr.Refused
		failure.Hint = hint("the proxy %v works, and nothing listens at that address: " +
			"check the port, and that the broker is running")
	case targetUnreachable:
		failure.Cause = linkerr.Unreachable
		failure.Hint = hint("check that the broker is running, " +
			"and that the proxy %v can resolve and reach that address")
	}
	return failure
}

// Explain rewrites the failure of a link that could not connect to the first hop, or got no reply from the proxy
// there. The result names that hop. The failure is returned unchanged if the path is direct, or if the problem is
// local: a bad setting or a lack of descriptors.
func (p Path) Explain(failure *linkerr.Error) *linkerr.Error {
	outOfDescriptors := errors.Is(failure, syscall.EMFILE) || errors.Is(failure, syscall.ENFILE)
	if p.Direct() || failure.Cause == linkerr.Config || outOfDescriptors {
		return failure
	}
	explained := *failure
	if !p.HasProxy() {
		explained.Hint = fmt.Sprintf("the route sends this address to %s: "+
			"check that entry, and that something listens there", p.target)
		return &explained
	}
	explained.Cause = linkerr.RouteFailed
	detail := cmp.Or[error](failure.Err, errors.New(string(failure.Cause)))
	explained.Err = fmt.Errorf("the proxy %v: %w", p.proxy, detail)
	hint := func(format string) string { return fmt.Sprintf(format, p.proxy) }
	switch failure.Cause {
	case linkerr.DNS:
		explained.Hint = hint("check the host name of the proxy %v, and that this machine can resolve it")
	case linkerr.Timeout:
		explained.Hint = hint("the proxy %v opened no tunnel in time: " +
			"check its scheme and its port, and that no firewall drops packets to it or from it")
	case linkerr.Closed:
		explained.Hint = hint("check the scheme and the port of the proxy %v, and that it accepts this client")
	default:
		explained.Hint = hint("check that the proxy %v is running, and that this machine can reach it")
	}
	return &explained
}
