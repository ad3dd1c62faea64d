package proxy

import (
	"strconv"
	"strings"
)

// sniPattern is [Config.SNI]: a broker's host name is prefix, its node id, and suffix.
type sniPattern struct {
	prefix, suffix string
	// port is zero if the pattern has none.
	port int
}

func parseSNI(pattern string) (*sniPattern, error) {
	name, portText, hasPort := strings.Cut(strings.ToLower(pattern), ":")
	prefix, suffix, hasID := strings.Cut(name, "{id}")
	port, _ := strconv.ParseUint(portText, 10, 16)
	// Clients send no SNI for a name that looks like an IP address.
	hasLetter := strings.Trim(prefix+suffix, "0123456789.") != ""
	if !hasID || !hasLetter || !hostName.MatchString(prefix+suffix) || hasPort && strconv.Itoa(int(port)) != portText {
		return nil, badConfig("the SNI pattern %q must be a host name with one {id}, such as b{id}.kafka.example.com",
			pattern)
	}
	return &sniPattern{prefix: prefix, suffix: strings.TrimSuffix(suffix, "."), port: int(port)}, nil
}

func (p *sniPattern) host(id int32) string { return p.prefix + strconv.Itoa(int(id)) + p.suffix }

// nodeID returns the id in a name that fits the pattern.
func (p *sniPattern) nodeID(serverName string) (id int32, fits bool) {
	digits, hasPrefix := strings.CutPrefix(strings.ToLower(serverName), p.prefix)
	digits, hasSuffix := strings.CutSuffix(digits, p.suffix)
	number, err := strconv.ParseUint(digits, 10, 31)
	return int32(number), hasPrefix && hasSuffix && err == nil
}
