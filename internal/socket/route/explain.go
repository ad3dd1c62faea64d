package route

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/klink/klink/linkerr"
)

// refusal is a proxy's answer that opened no tunnel.
type refusal struct {
	reason reason
	// answer is in our own words. A proxy's words are never shown, since they may repeat the password.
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

// explainRefusal gives a proxy's answer its cause. If the proxy works and the broker is down, the cause is the one
// that a direct link would have.
func (p Path) explainRefusal(r refusal) *linkerr.Error {
	// franz-go forgets a coordinator only after an error of this type.
	detail := &net.OpError{Op: "dial", Err: fmt.Errorf("asked for %s, the proxy %v answered: %s", p.target, p.proxy, r.answer)}
	failure := linkerr.New(linkerr.RouteFailed, detail)
	hint := func(format string) string { return fmt.Sprintf(format, p.proxy) }
	switch r.reason {
	case loginRefused:
		failure.Retriable, failure.Hint = false, hint("check the user name and the password for the proxy %v")
		if p.proxy.login == nil {
			failure.Hint = hint("the proxy %v wants a login: add USER:PASSWORD@ to its URL")
		}
	case forbidden:
		failure.Retriable, failure.Hint = false, hint("the proxy %v does not allow this connection: have its rules allow this client, host and port")
	case notAProxy:
		failure.Retriable, failure.Hint = false, hint("check that %v is a forward proxy, with this scheme and this port")
	case proxyError:
		failure.Hint = hint("check that the proxy %v can resolve and reach that address, and that something listens there; the proxy's log has the reason")
	case targetRefused:
		failure.Cause, failure.Hint = linkerr.Refused, hint("the proxy %v works, and nothing listens at that address: check the port, and that the broker is running")
	case targetUnreachable:
		failure.Cause, failure.Hint = linkerr.Unreachable, hint("check that the broker is running, and that the proxy %v can resolve and reach that address")
	}
	return failure
}

// Explain takes the failure of a link that got no connection to the first hop, or no answer from a proxy there.
// It returns a failure that names that hop. On a direct path it returns the same failure.
func (p Path) Explain(failure *linkerr.Error) *linkerr.Error {
	isOurs := failure.Cause == linkerr.Config || errors.Is(failure, syscall.EMFILE) || errors.Is(failure, syscall.ENFILE)
	if p.Direct() || isOurs {
		return failure
	}
	explained := *failure
	if !p.HasProxy() {
		explained.Hint = fmt.Sprintf("the route sends this address to %s: check that entry, and that something listens there", p.target)
		return &explained
	}
	explained.Cause = linkerr.RouteFailed
	explained.Err = fmt.Errorf("the proxy %v: %w", p.proxy, cmp.Or[error](failure.Err, errors.New(string(failure.Cause))))
	switch failure.Cause {
	case linkerr.DNS:
		explained.Hint = fmt.Sprintf("check the host name of the proxy %v, and that this machine can resolve it", p.proxy)
	case linkerr.Timeout:
		explained.Hint = fmt.Sprintf("the proxy %v opened no tunnel in time: check its scheme and its port, and that no firewall drops packets to it or from it", p.proxy)
	case linkerr.Closed:
		explained.Hint = fmt.Sprintf("check the scheme and the port of the proxy %v, and that it accepts this client", p.proxy)
	default:
		explained.Hint = fmt.Sprintf("check that the proxy %v is running, and that this machine can reach it", p.proxy)
	}
	return &explained
}
