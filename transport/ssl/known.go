package ssl

import "sync"

// maxKnownPeers is far above the number of brokers in a cluster. A full set is emptied.
const maxKnownPeers = 4096

// knownPeers is the set of addresses with which a client has completed a handshake. If such a peer closes a link
// without a reply, it is overloaded or restarting, so the close is not reported as a peer without TLS. A nil
// *knownPeers is always empty.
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
	if k.addrs == nil || len(k.addrs) >= maxKnownPeers {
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
