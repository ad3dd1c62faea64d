package broker

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"
)

// Counts are the broker's own figures for one listener. They come from its log, because JMX
// would open a port on every interface.
type Counts struct {
	Connections int
	// Logins are the connections that finished TLS and SASL. PLAINTEXT, with neither, has none.
	Logins int
	// FailedLogins include failed TLS handshakes.
	FailedLogins int
	// Renewals are the successful re-authentications.
	Renewals       int
	FailedRenewals int
}

// Since returns what was counted after earlier.
func (c Counts) Since(earlier Counts) Counts {
	return Counts{
		Connections:    c.Connections - earlier.Connections,
		Logins:         c.Logins - earlier.Logins,
		FailedLogins:   c.FailedLogins - earlier.FailedLogins,
		Renewals:       c.Renewals - earlier.Renewals,
		FailedRenewals: c.FailedRenewals - earlier.FailedRenewals,
	}
}

// Counts returns a listener's figures, including everything that the broker logged before the call. The broker logs a
// login just after it has replied to the client, so use [Broker.AwaitCounts] to wait for a recent login.
func (b *Broker) Counts(ctx context.Context, listener string) (Counts, error) {
	if err := b.catchUp(ctx); err != nil {
		return Counts{}, err
	}
	return b.AwaitCounts(ctx, listener, func(Counts) bool { return true })
}

// AwaitCounts returns a listener's figures as soon as they satisfy done.
func (b *Broker) AwaitCounts(ctx context.Context, listener string, done func(Counts) bool) (Counts, error) {
	if _, ok := b.ports.byListener[listener]; !ok {
		return Counts{}, fmt.Errorf("no listener is named %s", listener)
	}
	var counts Counts
	err := b.log.await(ctx, func(seen *events) bool {
		counts = seen.counts[listener]
		return done(counts)
	})
	if err != nil {
		return counts, fmt.Errorf("counts of %s are %+v: %w", listener, counts, err)
	}
	return counts, nil
}

// catchUp waits until everything that the broker has logged so far has been read. It connects to the mark listener,
// which nothing else uses, and waits for that connection's log line.
func (b *Broker) catchUp(ctx context.Context) error {
	b.marking.Lock()
	defer b.marking.Unlock()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Addr(markListener))
	if err != nil {
		return b.log.withTail(err)
	}
	defer conn.Close()
	b.marks++
	_, err = b.AwaitCounts(ctx, markListener, func(c Counts) bool { return c.Connections >= b.marks })
	return err
}

// networkLine matches a line from one of a listener's threads, and captures the listener and the message.
var networkLine = regexp.MustCompile(
	`\[data-plane-kafka-(?:socket-acceptor|network-thread-\d+)-(` + namePattern + `)-\S+\] (.*)`)

func (e *events) count(line string) {
	match := networkLine.FindStringSubmatch(line)
	if match == nil {
		return
	}
	listener, message := match[1], match[2]
	counts := e.counts[listener]
	switch {
	case strings.Contains(message, "Accepted connection"):
		counts.Connections++
	case strings.Contains(message, "Successfully authenticated with"):
		counts.Logins++
	case strings.Contains(message, "Failed authentication"):
		counts.FailedLogins++
	case strings.Contains(message, "Successfully re-authenticated"):
		counts.Renewals++
	case strings.Contains(message, "Failed re-authentication"):
		counts.FailedRenewals++
	}
	e.counts[listener] = counts
}
