// Package probe checks the links to a Kafka cluster, and says why one fails.
//
// A health check calls [Run] and asks the report for its error:
//
//	err := probe.Run(ctx, config, probe.Options{}).Err()
//
// The probe opens one link to each bootstrap server, and to each broker that they advertise. Each link logs in, asks
// for the cluster's metadata, and checks that it has reached the right broker.
//
// If a link fails, the probe opens further connections to detect which protocol the port speaks. Those connections
// carry no credentials, but they do use the Layers of the [klink.Config].
package probe

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/linkerr"
)

const (
	defaultTimeout = 10 * time.Second
	// maxBrokers is several times the size of the largest clusters in use.
	maxBrokers = 1000
	// maxReplySize fits the metadata of maxBrokers brokers with host names of 200 bytes. The probe asks for no topics.
	maxReplySize = 256 << 10
)

// Options tune a probe. The zero value of each field is its default.
type Options struct {
	// Timeout bounds the whole run, as does the context's deadline. The default is 10 s.
	Timeout time.Duration
	// BootstrapOnly skips the brokers that the metadata advertises.
	BootstrapOnly bool
	// Renew makes each link renew (re-authenticate) its SASL session once, before its first request.
	// [Link.Renewal] has the outcome.
	Renew bool
	// Require is how many brokers must work. The default is [RequireAll].
	Require Requirement
	// ExpectClusterID, unless empty, is the cluster id that every broker must report. A link to any other cluster fails
	// with [linkerr.WrongCluster], and the brokers that it advertises are not dialled.
	ExpectClusterID string
	// MinDays, if positive, is how many days each certificate must still be valid. If a certificate in a broker's chain
	// has fewer days left, that link fails. If one of [Report.ClientCertificates] has fewer, the report fails. In both
	// cases the cause is [linkerr.CertExpired].
	MinDays int
	// Progress, unless nil, is called about ten times a second, on the goroutine that called [Run].
	Progress func(Progress)
}

// Progress is how far a probe has come.
type Progress struct {
	// Done is how many links have a result, out of Total. Total grows when the metadata arrives.
	Done, Total int
	// Addr is the first link that has no result yet, and Stage is its current stage.
	Addr  string
	Stage linkerr.Stage
}

// Run checks the links to config.Brokers and to the brokers that they advertise, all at once on one selector.
//
// Until one broker has accepted the credentials, only one link logs in at a time. If that login is refused, no other
// link tries, so a wrong password costs only one failed login.
//
// The probe resumes no TLS session. It replaces SetupTimeout, IdleTimeout and MaxFrameSize in
// config with its own values.
//
// If ctx is cancelled, the report's error wraps [context.Canceled]. On a system other than Unix or Windows it
// wraps [errors.ErrUnsupported].
func Run(ctx context.Context, config klink.Config, options Options) Report {
	r, err := newRun(config, options, deadline(ctx, options))
	if err != nil {
		return Report{
			Failure:  linkerr.From(err, linkerr.Config).At("", linkerr.StageConfig),
			Warnings: slices.Clone(config.Warnings),
		}
	}
	defer r.sel.Close()
	if err := r.loop(ctx); err != nil {
		r.abandon(linkerr.Closed, err)
		report := r.report()
		report.Failure = &linkerr.Error{
			Stage: linkerr.StageData, Cause: linkerr.Closed, Hint: "run the probe again", Retriable: true, Err: err,
		}
		return report
	}
	return r.report()
}

// deadline returns when the probe stops waiting. That is slightly before the timeout, which leaves time to close
// the links and to report.
func deadline(ctx context.Context, options Options) time.Time {
	const moment = 100 * time.Millisecond
	allowed := cmp.Or(options.Timeout, defaultTimeout)
	if end, ok := ctx.Deadline(); ok {
		allowed = min(allowed, time.Until(end))
	}
	return time.Now().Add(allowed - min(allowed/10, moment))
}

func checkSettings(config klink.Config, options Options) error {
	switch {
	case options.Timeout < 0:
		return linkerr.Errorf(linkerr.Config, "Timeout is negative")
	case options.Require < 0:
		return linkerr.Errorf(linkerr.Config, "Require is negative")
	case options.MinDays < 0:
		return linkerr.Errorf(linkerr.Config, "MinDays is negative")
	}
	if len(config.Brokers) == 0 {
		failure := linkerr.Errorf(linkerr.Config, "there is no bootstrap server")
		failure.Hint = "set bootstrap.servers"
		return failure
	}
	for _, addr := range config.Brokers {
		if _, _, err := hostport.Split(addr); err != nil {
			return err
		}
	}
	return nil
}
