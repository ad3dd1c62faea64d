package wire

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// removedFields hold the address of a broker or a controller. Rewrite must replace or drop each one.
var removedFields = []string{
	"DescribeCluster.Brokers.Host", "DescribeCluster.Brokers.Port",
	"DescribeQuorum.Nodes.Listeners.Host", "DescribeQuorum.Nodes.Listeners.Port", "DescribeQuorum.Nodes.Listeners.Name",
	"Fetch.NodeEndpoints.Host", "Fetch.NodeEndpoints.Port",
	"FindCoordinator.Coordinators.Host", "FindCoordinator.Coordinators.Port",
	"FindCoordinator.Host", "FindCoordinator.Port",
	"Metadata.Brokers.Host", "Metadata.Brokers.Port",
	"Produce.NodeEndpoints.Host", "Produce.NodeEndpoints.Port",
	"ShareAcknowledge.NodeEndpoints.Host", "ShareAcknowledge.NodeEndpoints.Port",
	"ShareFetch.NodeEndpoints.Host", "ShareFetch.NodeEndpoints.Port",
}

// keptFields look like the address of a broker, but are not.
var keptFields = []string{
	// The address of a group's member, as the broker sees it.
	"ConsumerGroupDescribe.Groups.Members.ClientHost",
	"DescribeGroups.Groups.Members.ClientHost",
	"ShareGroupDescribe.Groups.Members.ClientHost",
	"StreamsGroupDescribe.Groups.Members.ClientHost",
	// The clients to which an ACL applies.
	"DeleteAcls.FilterResults.MatchingAcls.Host",
	"DescribeAcls.Resources.Acls.Host",
	// The address at which a Kafka Streams application serves its own queries.
	"StreamsGroupDescribe.Groups.Members.UserEndpoint.Host",
	"StreamsGroupDescribe.Groups.Members.UserEndpoint.Port",
	"StreamsGroupHeartbeat.PartitionsByUserEndpoint.UserEndpoint.Host",
	"StreamsGroupHeartbeat.PartitionsByUserEndpoint.UserEndpoint.Port",
	// Numbers that say something about endpoints.
	"DescribeCluster.EndpointType",
	"StreamsGroupHeartbeat.EndpointInformationEpoch",
}

// hiddenAPIs have stable versions, but the proxy does not forward them.
var hiddenAPIs = []string{"BeginQuorumEpoch", "EndQuorumEpoch", "Envelope", "FetchSnapshot", "UpdateRaftVoter", "Vote"}

var (
	addressInName  = regexp.MustCompile(`Host|Port|Addr|Endpoint|Listener|Server|Bootstrap|U[rR][ilIL]|Ip([A-Z]|s?$)`)
	addressInAbout = regexp.MustCompile(`(?i)\b(host|hostname|port|address(es)?|endpoint|listener|ur[il]|ip)s?\b`)
	commentLine    = regexp.MustCompile(`(?m)^\s*//.*$`)
)

// TestKafkasDefinitions is run by integration/definitions, which takes the definitions from Kafka's jar.
func TestKafkasDefinitions(t *testing.T) {
	dir := os.Getenv("KLINK_KAFKA_DEFINITIONS")
	if dir == "" {
		t.Skip("KLINK_KAFKA_DEFINITIONS does not name a directory of Kafka's message definitions")
	}

	t.Run("the table has Kafka's stable versions", func(t *testing.T) {
		requests := readDefinitions(t, dir, "Request")
		require.Len(t, requests, len(known))
		for _, d := range requests {
			require.True(t, isKnown(d.APIKey), d.Name)
			want := d.ValidVersions.last
			if d.LatestVersionUnstable {
				want--
			}
			if slices.Contains(hiddenAPIs, d.Name) {
				want = hidden
			}
			assert.Equal(t, d.Name, known[d.APIKey].name)
			assert.Equal(t, want, known[d.APIKey].max, d.Name)
		}
	})

	t.Run("each address is classified and each broker's address is removed", func(t *testing.T) {
		found := map[string]bool{}
		for _, d := range readDefinitions(t, dir, "Response") {
			for version := range maxVersion(d.APIKey) + 1 {
				sample := sampler{definition: d, version: version, addresses: found}
				frame := sample.frame()
				if sample.removed == 0 {
					continue
				}
				r := request(d.APIKey, version)
				got, err := allowAll.Rewrite(r, frame, advertiseMost)
				require.NoError(t, err)
				require.NotNil(t, got, "%v is forwarded untouched", r)
				assert.NotContains(t, string(got), realHost, r.String())
				assert.NotContains(t, string(got), realPort, r.String())
			}
		}
		assert.ElementsMatch(t, slices.Concat(removedFields, keptFields), slices.Collect(maps.Keys(found)),
			"list A is what this file classifies, and list B is what looks like an address in Kafka's replies")
	})
}

// definition is one of Kafka's JSON files. Its Name has no "Request" or "Response".
type definition struct {
	APIKey                          int16
	Name                            string
	ValidVersions, FlexibleVersions versionRange
	LatestVersionUnstable           bool
	Fields, CommonStructs           []field
}

type field struct {
	Name, Type, About string
	Versions          versionRange
	Tag               json.Number
	Fields            []field
}

// versionRange is "none", "3", "3-7" or "3+".
type versionRange struct{ first, last int16 }

func (v *versionRange) UnmarshalText(text []byte) error {
	if string(text) == "none" {
		*v = versionRange{0, hidden}
		return nil
	}
	bounds := strings.Split(strings.Replace(string(text), "+", "-"+strconv.Itoa(math.MaxInt16), 1), "-")
	first, firstErr := strconv.ParseInt(bounds[0], 10, 16)
	last, lastErr := strconv.ParseInt(bounds[len(bounds)-1], 10, 16)
	*v = versionRange{int16(first), int16(last)}
	return errors.Join(firstErr, lastErr)
}

func (v versionRange) has(version int16) bool { return v.first <= version && version <= v.last }

func readDefinitions(t *testing.T, dir, kind string) []definition {
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	var definitions []definition
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), kind+".json") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		require.NoError(t, err)
		var d definition
		require.NoError(t, json.Unmarshal(commentLine.ReplaceAll(text, nil), &d), file.Name())
		d.Name = strings.TrimSuffix(d.Name, kind)
		definitions = append(definitions, d)
	}
	return definitions
}

// realPort is the low two bytes of each port in a sample.
const realPort = "\xfa\xfb"

// sampler builds a reply from its definition alone, with one item in each array, and notes the addresses in it.
type sampler struct {
	definition
	version int16
	// addresses gets the path of each field that looks like an address.
	addresses map[string]bool
	// removed counts the fields of removedFields in the reply.
	removed int
}

func (s *sampler) flexible() bool { return s.FlexibleVersions.has(s.version) }

func (s *sampler) frame() []byte {
	header := s.appendStruct(appendInt32(nil, correlationID), "", nil)
	return s.appendStruct(header, s.Name, s.Fields)
}

func (s *sampler) appendStruct(out []byte, path string, fields []field) []byte {
	var tagged [][]byte
	for _, f := range fields {
		if !f.Versions.has(s.version) {
			continue
		}
		value := s.value(path+"."+f.Name, f)
		if tag, err := f.Tag.Int64(); err == nil {
			tagged = append(tagged, append(appendUvarint(appendUvarint(nil, int(tag)), len(value)), value...))
		} else {
			out = append(out, value...)
		}
	}
	if s.flexible() {
		out = append(appendUvarint(out, len(tagged)), slices.Concat(tagged...)...)
	}
	return out
}

var fixedSizes = map[string]int{
	"bool": 1, "int8": 1, "int16": 2, "uint16": 2, "int32": 4, "uint32": 4, "int64": 8, "float64": 8, "uuid": 16,
}

func (s *sampler) value(path string, f field) []byte {
	var out []byte
	kind, isArray := strings.CutPrefix(f.Type, "[]")
	if isArray {
		out = appendCount(out, 1, s.flexible())
	}
	if i := slices.IndexFunc(s.CommonStructs, func(c field) bool { return c.Name == kind }); i >= 0 {
		f.Fields = s.CommonStructs[i].Fields
	}
	if f.Fields != nil {
		return s.appendStruct(out, path, f.Fields)
	}

	size, isFixed := fixedSizes[kind]
	if addressInName.MatchString(f.Name) || !isFixed && addressInAbout.MatchString(f.About) {
		s.addresses[path] = true
	}
	text, number := "text", make([]byte, size)
	if slices.Contains(removedFields, path) {
		s.removed++
		text = realHost
		copy(number[max(size-2, 0):], realPort)
	}
	switch {
	case f.Name == "EndpointType":
		return append(out, 1) // Brokers
	case isFixed:
		return append(out, number...)
	case kind == "string":
		return appendString(out, text, s.flexible())
	default: // Bytes and records
		return append(appendCount(out, len(text), s.flexible()), text...)
	}
}
