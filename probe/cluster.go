package probe

import (
	"fmt"

	"github.com/klink/klink/linkerr"
)

func (o Options) expects(cluster *Cluster) bool {
	return o.ExpectClusterID == "" || o.ExpectClusterID == cluster.ID
}

// differs reports whether two clusters are known to be different ones. A broker may give no id.
func (c *Cluster) differs(other *Cluster) bool {
	return c.ID != "" && other.ID != "" && c.ID != other.ID
}

// firstWithClusterID returns the bootstrap server that the other links are compared with, or nil.
func firstWithClusterID(checks []*check) *check {
	for _, c := range checks {
		if c.link.Bootstrap && c.link.Cluster != nil && c.link.Cluster.ID != "" {
			return c
		}
	}
	return nil
}

// wrongCluster returns a failure if the link's metadata came from the wrong cluster.
func (c *check) wrongCluster(first *check) *linkerr.Error {
	switch own, options := c.link.Cluster, c.run.options; {
	case c.advertiser != nil && own.differs(c.advertiser.link.Cluster):
		failure := linkerr.Errorf(linkerr.WrongCluster,
			"broker %d of cluster %.80q advertises this address, which leads to cluster %.80q",
			c.link.NodeID, c.advertiser.link.Cluster.ID, own.ID)
		failure.Hint = fmt.Sprintf("check advertised.listeners on broker %d, "+
			"and any port forward, load balancer or DNS record for this address", c.link.NodeID)
		return failure
	case !options.expects(own) && own.ID == "":
		return linkerr.Errorf(linkerr.WrongCluster, "the broker gives no cluster id, and %.80q is expected",
			options.ExpectClusterID)
	case !options.expects(own):
		return linkerr.Errorf(linkerr.WrongCluster, "the broker is in cluster %.80q, and %.80q is expected",
			own.ID, options.ExpectClusterID)
	case options.ExpectClusterID == "" && first != nil && own.differs(first.link.Cluster):
		return linkerr.Errorf(linkerr.WrongCluster,
			"the broker is in cluster %.80q, and the bootstrap server %s is in cluster %.80q",
			own.ID, first.link.Addr, first.link.Cluster.ID)
	default:
		return nil
	}
}
