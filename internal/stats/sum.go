package stats

import (
	"github.com/klink/klink/observe"
)

// Sum returns the totals of several recorders. They must have the same certificateExpiry and Reloads callbacks.
func Sum(recorders []*Recorder) (sum observe.Stats) {
	for i, r := range recorders {
		if i == 0 {
			sum = r.Stats() // The callbacks may read files, so call them only once.
		} else {
			add(&sum, r.counts())
		}
	}
	return sum
}

func add(sum *observe.Stats, s observe.Stats) {
	sum.FramesSent += s.FramesSent
	sum.FramesReceived += s.FramesReceived
	sum.BytesSent += s.BytesSent
	sum.BytesReceived += s.BytesReceived
	sum.LargestSent = max(sum.LargestSent, s.LargestSent)

	sum.Links += s.Links
	sum.ReadyLinks += s.ReadyLinks
	sum.Opened += s.Opened
	sum.Closed += s.Closed
	sum.Logins += s.Logins
	sum.FailedLogins += s.FailedLogins
	sum.Renewals += s.Renewals
	sum.FailedRenewals += s.FailedRenewals
	sum.RenewalTime += s.RenewalTime
	sum.LongestRenewal = max(sum.LongestRenewal, s.LongestRenewal)
	sum.HookPanics += s.HookPanics

	addCounts(sum.Failures, s.Failures)
	addCounts(sum.BrokerFailures, s.BrokerFailures)
	addCounts(sum.Ciphers, s.Ciphers)
	addCounts(sum.Clients, s.Clients)
	for stage, times := range s.SetupTimes {
		sum.SetupTimes[stage] = addHistograms(sum.SetupTimes[stage], times)
	}
	first, other := sum.BrokerCertificate.NotAfter, s.BrokerCertificate.NotAfter
	if first.IsZero() || !other.IsZero() && other.Before(first) {
		sum.BrokerCertificate = s.BrokerCertificate
	}

	sum.Loop.Polls += s.Loop.Polls
	sum.Loop.WaitTime += s.Loop.WaitTime
	sum.Loop.BusyTime += s.Loop.BusyTime
	sum.Loop.FrameMemory += s.Loop.FrameMemory
	sum.Loop.PausedLinks += s.Loop.PausedLinks
	sum.Loop.PausedTime += s.Loop.PausedTime
	sum.Loop.AcceptPauses += s.Loop.AcceptPauses
}

func addCounts[Key comparable, Count int | uint64](sum, counts map[Key]Count) {
	for key, count := range counts {
		sum[key] += count
	}
}

func addHistograms(a, b observe.Histogram) observe.Histogram {
	a.Count, a.Sum = a.Count+b.Count, a.Sum+b.Sum
	for i, count := range b.AtMost {
		a.AtMost[i] += count
	}
	return a
}
