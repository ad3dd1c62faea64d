package selector

import "github.com/klink/klink/internal/socket/setups"

// share is one selector's part of its group's limits. A lone selector is the first among one.
type share struct{ index, among int }

// of returns the selector's part of total. The parts add up to total, and the first selectors get the remainder.
func (s share) of(total int) int {
	if s.index < total%s.among {
		return total/s.among + 1
	}
	return total / s.among
}

// ofAccepted gives none to the last selectors if a limit is smaller than the group, since a link needs a part of both.
func (s share) ofAccepted(o Options) (accepted, pending int) {
	if s.among = min(s.among, o.MaxAcceptedLinks, o.MaxPendingLinks); s.index >= s.among {
		return 0, 0
	}
	return s.of(o.MaxAcceptedLinks), s.of(o.MaxPendingLinks)
}

func (s share) ofSetups() setups.Limits {
	return setups.Limits{PerAddress: s.of(setups.DefaultLimits.PerAddress), Overall: s.of(setups.DefaultLimits.Overall)}
}

// ofMemory leaves the pool its part of the budget. A budget of zero would never let a link read.
func (s share) ofMemory(budget int) int { return max(s.of(budget-poolSize(budget, s.among)), 1) }

// poolSize is the part of a group's budget that any selector can borrow, for frames too large for its own share.
func poolSize(budget, selectors int) int {
	if selectors == 1 {
		return 0
	}
	return budget / 2
}
