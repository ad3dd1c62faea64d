package broker

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"

	// These ports are below the kernel's ephemeral range. Otherwise an outgoing connection could take one of them in
	// the seconds before the broker binds it.
	lowestPort  = 20000
	highestPort = 32000
	portTries   = 50
)

// portRange is a run of consecutive ports, which lets one compose file publish any number.
type portRange struct {
	first, last int
	byListener  map[string]int
}

func freePorts(listeners []Listener) (portRange, error) {
	var err error
	for range portTries {
		ports := portsFrom(lowestPort+rand.IntN(highestPort-lowestPort), listeners)
		if err = ports.checkFree(); err == nil {
			return ports, nil
		}
	}
	return portRange{}, fmt.Errorf("find %d free ports in a row: %w", len(listeners), err)
}

func portsFrom(first int, listeners []Listener) portRange {
	ports := portRange{first: first, last: first + len(listeners) - 1, byListener: map[string]int{}}
	for i, l := range listeners {
		ports.byListener[l.Name] = first + i
	}
	return ports
}

func (r portRange) checkFree() error {
	for port := r.first; port <= r.last; port++ {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
		if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}
