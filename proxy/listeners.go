package proxy

import (
	"errors"
	"net"
	"strconv"
	"sync"

	"github.com/klink/klink/selector"
)

// listeners is the proxy's open ports, which are all on one host. Any goroutine may call its methods.
type listeners struct {
	group *selector.Group
	// bootstrap is the address of the first port.
	bootstrap net.TCPAddr

	mu sync.Mutex
	// ids has each port's listener id in the group.
	ids map[int]string
	// opened numbers the ids, because the links of a closed listener keep its id as their prefix.
	opened int
}

func newListeners(group *selector.Group, bootstrap net.TCPAddr) (l *listeners, err error) {
	l = &listeners{group: group, bootstrap: bootstrap, ids: map[int]string{}}
	l.bootstrap.Port, err = l.open(bootstrap.Port)
	return l, err
}

// open listens on a port unless that is open already. For port zero, the system chooses one.
func (l *listeners) open(port int) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ids[port] != "" {
		return port, nil
	}
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: l.bootstrap.IP, Zone: l.bootstrap.Zone, Port: port})
	if err != nil {
		return 0, err
	}
	l.opened++
	id, port := "listener-"+strconv.Itoa(l.opened), ln.Addr().(*net.TCPAddr).Port
	if err := l.group.Listen(id, ln); err != nil {
		return 0, errors.Join(err, ln.Close())
	}
	l.ids[port] = id
	return port, nil
}

// close leaves the port's links open.
func (l *listeners) close(port int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if id := l.ids[port]; id != "" {
		_ = l.group.CloseListener(id) // It fails only if the group has closed, and the port with it.
		delete(l.ids, port)
	}
}
