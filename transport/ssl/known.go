package ssl

import "sync"

// mostKnownPeers is far above the brokers of one cluster. Past it, knownPeers starts anew.
const mostKnownPeers = 4096

// knownPeers has the addresses with which a client has completed a handshake. If one of them closes a link without an
// answer, it is overloaded or restarting: the close is no sign that it does not use TLS. A nil knownPeers stays empty.
type knownPeers struct {
	mu    sync.Mutex
	addrs map[string]struct{}
}

func (k *knownPeers) add(addr string) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.addrs == nil || len(k.addrs) >= mostKnownPeers {
		k.addrs = map[string]struct{}{}
	}
	k.addrs[addr] = struct{}{}
}

func (k *knownPeers) has(addr string) bool {
	if k == nil {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	_, known := k.addrs[addr]
	return known
}
