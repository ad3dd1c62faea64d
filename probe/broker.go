package probe

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/linkerr"
)

// BrokerCheck says whether an address leads to the broker that advertises it.
type BrokerCheck string

// The outcomes. Only BrokerWrong fails a link.
const (
	// BrokerConfirmed means that the broker has the advertised id, or is the only one in its cluster.
	BrokerConfirmed BrokerCheck = "confirmed"
	// BrokerUnconfirmed means that the broker did not reveal its id, so the address may lead to any
	// broker of the cluster.
	BrokerUnconfirmed BrokerCheck = "unconfirmed"
	// BrokerWrong means that the link has failed with [linkerr.WrongBroker].
	BrokerWrong BrokerCheck = "wrong"
)

// maxCandidates limits the requests that find out which broker a wrong address leads to. The answer only
// improves an error message.
const maxCandidates = 32

// nodesAt returns the ids of the brokers that advertise addr. It stops at two, because two are already a fault. Host
// names that differ only in letter case do not count as the same address here: they are taken as a deliberate way to
// put several ids behind one server.
func nodesAt(addr string, brokers []kmsg.MetadataResponseBroker) []int32 {
	for i, first := range brokers {
		if !strings.EqualFold(addressOf(first), addr) {
			continue
		}
		for _, second := range brokers[i+1:] {
			if second.Host == first.Host && second.Port == first.Port && second.NodeID != first.NodeID {
				return []int32{first.NodeID, second.NodeID}
			}
		}
		return []int32{first.NodeID}
	}
	return nil
}

// checkBroker checks that the link leads to the broker that advertises its address, and then ends the link. It is the
// last step after the metadata has arrived.
func (c *check) checkBroker(versions *kmsg.ApiVersionsResponse, brokers []kmsg.MetadataResponseBroker) {
	if c.advertiser == nil {
		c.nodes = nodesAt(c.link.Addr, brokers)
	}
	if len(c.nodes) == 0 || c.advertiser != nil && c.link.Cluster.differs(c.advertiser.link.Cluster) {
		c.conn.end(nil)
		return
	}
	ids := mapped(brokers, func(broker kmsg.MetadataResponseBroker) int32 { return broker.NodeID })
	ask := c.idQuestion(versions, ids)
	c.link.BrokerCheck = BrokerUnconfirmed
	if len(c.nodes) > 1 {
		c.checkSharedAddress(ask)
		return
	}
	ask(c.nodes[0], func(answer BrokerCheck) {
		if c.link.BrokerCheck = answer; answer != BrokerWrong {
			c.conn.end(nil)
			return
		}
		c.wrongBroker = linkerr.Errorf(linkerr.WrongBroker,
			"broker %d advertises this address, which leads to another broker", c.nodes[0])
		others := slices.DeleteFunc(ids, func(id int32) bool { return id == c.nodes[0] })
		c.findBroker(ask, others[:min(len(others), maxCandidates)])
	})
}

// checkSharedAddress fails an address that two brokers advertise, unless the peer confirms both ids.
func (c *check) checkSharedAddress(ask idQuestion) {
	c.link.BrokerCheck = BrokerWrong
	c.wrongBroker = linkerr.Errorf(linkerr.WrongBroker,
		"brokers %d and %d both advertise this address, which can lead to only one of them",
		c.nodes[0], c.nodes[1])
	ask(c.nodes[0], func(first BrokerCheck) {
		if first != BrokerConfirmed {
			c.conn.end(nil)
			return
		}
		ask(c.nodes[1], func(second BrokerCheck) {
			if second == BrokerConfirmed {
				c.link.BrokerCheck, c.wrongBroker = BrokerConfirmed, nil
			}
			c.conn.end(nil)
		})
	})
}

// findBroker asks the wrong broker about each candidate id, so that the failure can say which broker it is.
func (c *check) findBroker(ask idQuestion, candidates []int32) {
	if len(candidates) == 0 {
		c.conn.end(nil)
		return
	}
	ask(candidates[0], func(answer BrokerCheck) {
		if answer != BrokerConfirmed {
			c.findBroker(ask, candidates[1:])
			return
		}
		c.wrongBroker = linkerr.Errorf(linkerr.WrongBroker,
			"broker %d advertises this address, which leads to broker %d", c.nodes[0], candidates[0])
		c.conn.end(nil)
	})
}
