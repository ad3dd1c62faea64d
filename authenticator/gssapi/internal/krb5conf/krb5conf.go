// Package krb5conf reads what a client needs from krb5.conf. It replaces gokrb5's parser, which panics on nested
// blocks, ignores includes and refuses newer values.
package krb5conf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPath = "/etc/krb5.conf"
	defaultPort = "88"
)

// Resolver is the part of [net.Resolver] that Kerberos uses.
type Resolver interface {
	LookupAddr(ctx context.Context, addr string) ([]string, error)
	LookupCNAME(ctx context.Context, host string) (string, error)
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
}

// Config is the merged content of the files.
type Config struct {
	Resolver Resolver
	profile
}

// Load reads the files in paths, which is a list like PATH. The default is KRB5_CONFIG, or else /etc/krb5.conf. If a
// setting appears twice, the first value is used.
func Load(paths string) (*Config, error) {
	paths = cmp.Or(paths, os.Getenv("KRB5_CONFIG"))
	c := &Config{net.DefaultResolver, profile{values: map[relation][]string{}}}
	for _, path := range filepath.SplitList(cmp.Or(paths, defaultPath)) {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := c.readFile(path); err != nil {
			return nil, fmt.Errorf("krb5.conf: %w", err)
		}
	}
	if c.files == 0 && paths != "" {
		return nil, fmt.Errorf("krb5.conf: %s does not exist", paths)
	}
	return c, nil
}

func (c *Config) first(at relation) string {
	if values := c.values[at]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (c *Config) setting(name string) string { return c.first(relation{"libdefaults", "", name}) }

func words(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// enabled returns the boolean value of the first named setting that is set. The default is true.
func (c *Config) enabled(names ...string) bool {
	for _, name := range names {
		if value := strings.ToLower(c.setting(name)); value != "" {
			return !slices.Contains([]string{"false", "no", "n", "off", "nil", "0"}, value)
		}
	}
	return true
}

// DefaultRealm returns the realm for a principal that is written without one. It may be empty.
func (c *Config) DefaultRealm() string { return c.setting("default_realm") }

// DefaultCache is the name of the user's ticket cache.
func (c *Config) DefaultCache() string {
	uid := strconv.Itoa(os.Getuid())
	expand := strings.NewReplacer("%{uid}", uid, "%{USERID}", uid, "%{euid}", strconv.Itoa(os.Geteuid()),
		"%{TEMP}", os.TempDir(), "%{username}", userName())
	name := cmp.Or(c.setting("default_ccache_name"), "/tmp/krb5cc_%{uid}")
	return cmp.Or(os.Getenv("KRB5CCNAME"), expand.Replace(name))
}

// userName asks the system first, as MIT Kerberos does. Services and containers often have no $USER.
func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}

// RealmOf returns the realm that domain_realm gives a host, or "".
func (c *Config) RealmOf(host string) string {
	for host != "" {
		if realm := c.first(relation{"domain_realm", "", host}); realm != "" {
			return realm
		}
		// The order is a.b.c, .b.c, b.c, .c, c.
		if host[0] == '.' {
			host = host[1:]
		} else if dot := strings.IndexByte(host, '.'); dot >= 0 {
			host = host[dot:]
		} else {
			break
		}
	}
	return ""
}

// KDCs returns the addresses of a realm's KDCs, from the file or else from DNS.
func (c *Config) KDCs(ctx context.Context, realm string) ([]string, error) {
	var addrs []string
	listed := words(strings.Join(c.values[relation{"realms", realm, "kdc"}], " ")) // Java takes several on a line.
	for _, addr := range listed {
		if strings.Contains(addr, "://") {
			continue
		}
		addr = strings.TrimPrefix(strings.TrimPrefix(addr, "tcp/"), "udp/")
		if _, _, err := net.SplitHostPort(addr); err != nil {
			addr = net.JoinHostPort(strings.Trim(addr, "[]"), defaultPort)
		}
		addrs = append(addrs, addr)
	}
	switch {
	case len(addrs) > 0:
		return addrs, nil
	case len(listed) > 0:
		return nil, fmt.Errorf("krb5.conf names only HTTPS proxies for the realm %s, and klink needs a KDC itself",
			realm)
	case !c.enabled("dns_lookup_kdc", "dns_fallback"):
		return nil, fmt.Errorf("krb5.conf names no KDC for the realm %s", realm)
	}
	return c.lookUpKDCs(ctx, realm)
}

// lookUpKDCs uses the SRV records for TCP, or those for UDP if there are none. The caller tries each address over both.
func (c *Config) lookUpKDCs(ctx context.Context, realm string) ([]string, error) {
	faults := []error{fmt.Errorf("neither krb5.conf nor DNS names a KDC for the realm %s", realm)}
	for _, network := range []string{"tcp", "udp"} {
		_, records, err := c.Resolver.LookupSRV(ctx, "kerberos", network, realm+".")
		var addrs []string
		for _, record := range records {
			if record.Target != "." { // RFC 2782: the service is not offered.
				addrs = append(addrs, net.JoinHostPort(record.Target, strconv.Itoa(int(record.Port))))
			}
		}
		if len(addrs) > 0 {
			return addrs, nil
		}
		faults = append(faults, err)
	}
	return nil, errors.Join(faults...)
}

// CanonicalHost returns the name that DNS gives a host or an address. It returns "" if DNS has no name, or if krb5.conf
// forbids the look-up.
func (c *Config) CanonicalHost(ctx context.Context, host string) string {
	if !c.enabled("dns_canonicalize_hostname") {
		return ""
	}
	// Look-up errors are ignored. The caller then reports the KDC's error about the name as dialled,
	// which is more useful.
	if _, err := netip.ParseAddr(host); err != nil {
		name, _ := c.Resolver.LookupCNAME(ctx, host)
		return name
	}
	if c.enabled("rdns") {
		if names, _ := c.Resolver.LookupAddr(ctx, host); len(names) > 0 {
			return names[0]
		}
	}
	return ""
}
