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
	// Metadata v0 cannot ask for no topics, and v9 has tagged fields.
	oldestMetadata, newestMetadata = 1, 8
	// maxHostLength is that of a DNS name.
	maxHostLength = 255
)

// askForMetadata makes the link's real request: a SASL listener answers ApiVersions to anyone.
func (c *check) askForMetadata(versions *kmsg.ApiVersionsResponse) {
	version, ok := commonVersion(versions, kmsg.Metadata, oldestMetadata, newestMetadata)
	if !ok {
		failure := linkerr.Errorf(linkerr.Protocol, "the listener takes no Metadata request of version %d to %d", oldestMetadata, newestMetadata)
		failure.Hint = "this may be a controller's listener: use the port that a broker has for clients"
		c.talk.end(failure)
		return
	}
	request := kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{}}
	var metadata kmsg.MetadataResponse
	c.talk.ask(&request, &metadata, func() {
		c.link.Cluster = &Cluster{Brokers: len(metadata.Brokers)}
		if metadata.ClusterID != nil {
			c.link.Cluster.ID = *metadata.ClusterID
		}
		if !c.run.options.expects(c.link.Cluster) {
			c.talk.end(nil) // The report names the wrong cluster.
			return
		}
		if c.link.Bootstrap && !c.run.options.BootstrapOnly {
			if failure := c.run.follow(metadata.Brokers, c); failure != nil {
				c.talk.end(failure)
				return
			}
		}
		c.checkBroker(versions, metadata.Brokers)
	})
}

// commonVersion returns the newest version of a request, from oldest to newest, that the listener takes.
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

// follow checks the brokers that a bootstrap server advertises: all of them or, if the list is refused, none.
func (r *run) follow(brokers []kmsg.MetadataResponseBroker, advertiser *check) *linkerr.Error {
	addrs, unknown := make([]string, len(brokers)), 0
	for i, broker := range brokers {
		addrs[i] = addressOf(broker)
		if _, _, err := hostport.Split(addrs[i]); err != nil || len(broker.Host) > maxHostLength {
			failure := linkerr.Errorf(linkerr.Protocol, "broker %d advertises %.80q, which is not a host and a port", broker.NodeID, addrs[i])
			failure.Hint = "correct advertised.listeners on that broker"
			return failure
		}
		if r.byAddr[strings.ToLower(addrs[i])] == nil {
			unknown++
		}
	}
	if total := r.advertised + unknown; total > maxBrokers {
		failure := linkerr.Errorf(linkerr.Protocol, "the metadata advertises %d further brokers, and a probe takes on %d at most", total, maxBrokers)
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
