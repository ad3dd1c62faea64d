package proxy

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// PortRange is the ports from From to To, both included. The zero value is no range.
type PortRange struct {
	From, To int
}

// ParsePortRange reads FROM-TO, such as "9100-9199".
func ParsePortRange(text string) (PortRange, error) {
	first, last, _ := strings.Cut(text, "-")
	from, fromErr := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
	to, toErr := strconv.ParseUint(strings.TrimSpace(last), 10, 16)
	if fromErr != nil || toErr != nil || from == 0 || from > to {
		return PortRange{}, errors.New("a range of ports is FROM-TO, such as 9100-9199")
	}
	return PortRange{int(from), int(to)}, nil
}

// String returns FROM-TO.
func (r PortRange) String() string { return fmt.Sprintf("%d-%d", r.From, r.To) }

func (r PortRange) size() int { return r.To - r.From + 1 }

func (r PortRange) check(listenPort int) error {
	switch {
	case r == PortRange{}:
		return nil
	case r.From < 1 || r.From > r.To || r.To > math.MaxUint16:
		return badConfig("%v is not a range of ports", r)
	case r.From <= listenPort && listenPort <= r.To:
		return badConfig("the brokers' ports, %v, include the port to listen on, %d", r, listenPort)
	default:
		return nil
	}
}

// modulus returns the largest prime within the range's size, other than 2 and 5. Ids that step by 1, 100 or 1000 then
// have different remainders, as long as there are no more ids than that prime.
func (r PortRange) modulus() int {
	for n := r.size(); n > 2; n-- {
		if n != 5 && big.NewInt(int64(n)).ProbablyPrime(0) {
			return n
		}
	}
	return r.size()
}

// assign gives each id a port. The result depends on the set of ids alone, so every replica has the same one.
//
// An id's own port is From plus the id's remainder. If ids share a remainder, the lowest keeps that port, and the
// others take the highest free ports. Those are returned in moved. An id gets no port if the range is full.
func (r PortRange) assign(ids []int32) (ports map[int32]int, moved []int32) {
	ports = make(map[int32]int, len(ids))
	taken := make(map[int]bool, len(ids))
	modulus := r.modulus()
	for _, id := range slices.Sorted(slices.Values(ids)) {
		if own := r.From + int(id)%modulus; !taken[own] {
			ports[id], taken[own] = own, true
		} else {
			moved = append(moved, id)
		}
	}
	free := r.To
	for _, id := range moved {
		for taken[free] {
			free--
		}
		if free >= r.From {
			ports[id], taken[free] = free, true
		}
	}
	return ports, moved
}
