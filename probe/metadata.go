package probe

import (
	"net"
	"slices"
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
	i := slices.IndexFunc(versions.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == int16(kmsg.Metadata) && api.MinVersion <= newestMetadata && api.MaxVersion >= oldestMetadata
	})
	if i < 0 {
		failure := linkerr.Errorf(linkerr.Protocol, "the listener takes no Metadata request of version %d to %d", oldestMetadata, newestMetadata)
		failure.Hint = "this may be a controller's listener: use the port that a broker has for clients"
		c.talk.end(failure)
		return
	}
	request := kmsg.MetadataRequest{Version: min(versions.ApiKeys[i].MaxVersion, newestMetadata), Topics: []kmsg.MetadataRequestTopic{}}
	var metadata kmsg.MetadataResponse
	c.talk.ask(&request, &metadata, func() {
		c.link.Cluster = &Cluster{Brokers: len(metadata.Brokers)}
		if metadata.ClusterID != nil {
			c.link.Cluster.ID = *metadata.ClusterID
		}
		if !c.link.Bootstrap || c.run.options.BootstrapOnly {
			c.talk.end(nil)
			return
		}
		c.talk.end(c.run.follow(metadata.Brokers, c.link.Addr))
	})
}

// follow checks the brokers that a bootstrap server advertises: all of them or, if the list is refused, none.
func (r *run) follow(brokers []kmsg.MetadataResponseBroker, advertiser string) *linkerr.Error {
	addrs, unknown := make([]string, len(brokers)), 0
	for i, broker := range brokers {
		addrs[i] = net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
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
		}
		if isNew {
			r.advertised++
			c.start()
		}
	}
	return nil
}
