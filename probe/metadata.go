package probe

import (
	"net"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/linkerr"
)

const (
	// Metadata v0 cannot ask for an empty list of topics. Version 9 has tagged fields, which the
	// probe avoids: see [connection].
	oldestMetadata, newestMetadata = 1, 8
	// maxHostLength is that of a DNS name.
	maxHostLength = 255
)

// askForMetadata sends the request that proves that the link works. ApiVersions does not prove that, because a SASL
// listener answers it without a login.
func (c *check) askForMetadata(versions *kmsg.ApiVersionsResponse) {
	version, ok := commonVersion(versions, kmsg.Metadata, oldestMetadata, newestMetadata)
	if !ok {
		failure := linkerr.Errorf(linkerr.Protocol, "the listener takes no Metadata request of version %d to %d",
			oldestMetadata, newestMetadata)
		failure.Hint = "this may be a controller's listener: use the port that a broker has for clients"
		c.conn.end(failure)
		return
	}
	request := kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{}}
	var metadata kmsg.MetadataResponse
	c.conn.ask(&request, &metadata, func() {
		c.link.Cluster = &Cluster{Brokers: len(metadata.Brokers)}
		if metadata.ClusterID != nil {
			c.link.Cluster.ID = *metadata.ClusterID
		}
		if !c.run.options.expects(c.link.Cluster) {
			c.conn.end(nil) // The report names the wrong cluster.
			return
		}
		if c.link.Bootstrap && !c.run.options.BootstrapOnly {
			if failure := c.run.checkAdvertised(metadata.Brokers, c); failure != nil {
				c.conn.end(failure)
				return
			}
		}
		c.checkBroker(versions, metadata.Brokers)
	})
}

// commonVersion returns the newest version of a request that the listener supports, within the range oldest to newest.
func commonVersion(versions *kmsg.ApiVersionsResponse, key kmsg.Key, oldest, newest int16) (version int16, ok bool) {
	for _, api := range versions.ApiKeys {
		if api.ApiKey == int16(key) && api.MinVersion <= newest && api.MaxVersion >= oldest {
			return min(api.MaxVersion, newest), true
		}
	}
	return 0, false
}

func addressOf(broker kmsg.MetadataResponseBroker) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}

// checkAdvertised starts a check of each broker that a bootstrap server advertises. If the list has an invalid
// address or is too long, it starts none and returns a failure.
func (r *run) checkAdvertised(brokers []kmsg.MetadataResponseBroker, advertiser *check) *linkerr.Error {
	addrs, unknown := make([]string, len(brokers)), 0
	for i, broker := range brokers {
		addrs[i] = addressOf(broker)
		if _, _, err := hostport.Split(addrs[i]); err != nil || len(broker.Host) > maxHostLength {
			failure := linkerr.Errorf(linkerr.Protocol, "broker %d advertises %.80q, which is not a host and a port",
				broker.NodeID, addrs[i])
			failure.Hint = "correct advertised.listeners on that broker"
			return failure
		}
		if r.byAddr[strings.ToLower(addrs[i])] == nil {
			unknown++
		}
	}
	if total := r.advertised + unknown; total > maxBrokers {
		failure := linkerr.Errorf(linkerr.Protocol,
			"the metadata advertises %d further brokers, and a probe takes on %d at most", total, maxBrokers)
		failure.Hint = "name the brokers to check as bootstrap servers, and probe only those"
		return failure
	}
	for i, broker := range brokers {
		c, isNew := r.checkOf(addrs[i])
		if !c.link.Advertised {
			c.link.Advertised, c.link.NodeID, c.advertiser = true, broker.NodeID, advertiser
			c.nodes = nodesAt(addrs[i], brokers)
		}
		if isNew {
			r.advertised++
			c.start()
		}
	}
	return nil
}
