package probe

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/klink/klink/linkerr"
)

// Requirement is how many brokers must work for a probe to pass: [RequireAll], or any positive number.
//
// A broker counts if the link to its advertised address works, and it counts only once. If no advertised address is
// checked, as with [Options.BootstrapOnly], each bootstrap server that works counts instead. A link to the wrong broker
// or the wrong cluster always fails the probe.
type Requirement int

const (
	// RequireAll means that every link must work.
	RequireAll Requirement = 0
	// RequireAny means that one broker must work.
	RequireAny Requirement = 1
)

// verdict returns the report's failure, given those of its links.
func (o Options) verdict(report Report, failures []*linkerr.Error) *linkerr.Error {
	working := workingBrokers(report.Links)
	isShort := working < int(o.Require)
	if o.Require != RequireAll && !isShort {
		// Enough brokers work, so only misdirected links count. A client avoids a broker that is down, but it does send
		// records to a wrong one.
		failures = slices.DeleteFunc(failures, func(failure *linkerr.Error) bool {
			return failure.Cause != linkerr.WrongBroker && failure.Cause != linkerr.WrongCluster
		})
	}
	switch {
	case len(failures) > 0:
		return failures[0]
	case isShort:
		failure := linkerr.Errorf(linkerr.Unreachable, "%d brokers are required, and the probe found %d",
			o.Require, working)
		failure.Hint = "a broker that is down is left out of the metadata: check that every broker runs"
		return failure.At("", linkerr.StageData)
	default:
		return o.tooFewDays("our certificate", report.ClientCertificates).At("", linkerr.StageTLS)
	}
}

func workingBrokers(links []Link) int {
	nodes, working := map[int32]bool{}, 0
	for _, link := range links {
		if link.Failure == nil {
			working++
		}
		if link.Failure == nil && link.Advertised {
			nodes[link.NodeID] = true
		}
	}
	if slices.ContainsFunc(links, func(link Link) bool { return link.Advertised }) {
		return len(nodes)
	}
	return working
}

// tooFewDays returns a failure if any of certificates has fewer than MinDays left. The message starts
// with the words in whose.
func (o Options) tooFewDays(whose string, certificates []Certificate) *linkerr.Error {
	if o.MinDays == 0 || len(certificates) == 0 {
		return nil
	}
	first := slices.MinFunc(certificates, func(a, b Certificate) int { return cmp.Compare(a.DaysLeft, b.DaysLeft) })
	if first.DaysLeft >= o.MinDays {
		return nil
	}
	return &linkerr.Error{Cause: linkerr.CertExpired, Hint: "renew the certificate",
		Err: fmt.Errorf("%s: days left: %d, required: %d", first.expiry(whose), max(first.DaysLeft, 0), o.MinDays)}
}
