// Package broker runs a real Apache Kafka broker for tests, on free loopback ports and with
// throwaway certificates.
//
// Most tests get their broker from a [Shared], which starts one broker for a whole package.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klink/klink/certs"
)

// Host is the name that the broker advertises. Its default certificate is also good for 127.0.0.1.
const Host = "localhost"

// Dir is a placeholder for the broker's directory in settings and JVM options. The real path depends on the launcher.
const Dir = "{dir}"

// Config describes a broker.
type Config struct {
	// Release, if not empty, selects an older release of Kafka. Older releases always use the JVM launcher.
	Release   Release
	Listeners []Listener
	// Settings add to the broker's properties, or replace them.
	Settings map[string]string
	// Files are written to [Dir], by name, before the broker starts.
	Files map[string][]byte
	// JVMOptions go to the broker and to Kafka's tools.
	JVMOptions []string
}

// Broker is a running Kafka broker. Its methods are safe for concurrent use.
type Broker struct {
	// CA signed the broker's certificates, and is the only CA that the broker trusts.
	CA *certs.Authority
	// ClientCertificate is an identity that the broker accepts.
	ClientCertificate tls.Certificate

	config   Config
	ports    portRange
	dir      directory
	site     site
	launcher launcher
	process  *process
	log      *eventLog
	admin    *kadm.Client

	marking sync.Mutex // held by catchUp; guards marks
	marks   int        // connections made to the mark listener
}

// Start returns a broker once it serves every listener and knows every user. ctx limits only the start, not the
// broker's life. The error wraps [ErrNoLauncher] if this machine cannot run Kafka.
func Start(ctx context.Context, config Config) (*Broker, error) {
	config.Listeners = append(ownListeners(), config.Listeners...)
	if err := checkNames(config.Listeners); err != nil {
		return nil, err
	}
	b := &Broker{config: config, log: newEventLog()}
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.Stop())
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context) (err error) {
	if b.launcher, err = chooseLauncher(ctx, b.config.Release); err != nil {
		return err
	}
	if b.ports, err = freePorts(b.config.Listeners); err != nil {
		return err
	}
	if b.CA, err = newCA(); err != nil {
		return err
	}
	if err := b.launch(); err != nil {
		return err
	}
	if err := b.awaitStart(ctx); err != nil {
		return err
	}
	if b.admin, err = newAdmin(b.Addr(adminListener)); err != nil {
		return err
	}
	return b.PutSCRAMUsers(ctx, scramUsers...)
}

// launch writes the broker's files and starts its process.
func (b *Broker) launch() (err error) {
	if b.dir, err = newDirectory(); err != nil {
		return err
	}
	b.site = b.launcher.site(b.dir, b.ports)
	if err := b.writeCertificates(); err != nil {
		return err
	}
	if err := b.writeSettings(); err != nil {
		return err
	}
	b.process, err = startProcess(b.site, b.dir, b.log)
	return err
}

func (b *Broker) awaitStart(ctx context.Context) error {
	if err := b.log.await(ctx, func(seen *events) bool { return seen.started }); err != nil {
		return fmt.Errorf("start Kafka: %w", err)
	}
	return nil
}

// Stop kills the broker and removes its files.
func (b *Broker) Stop() error {
	if b.admin != nil {
		b.admin.Close()
	}
	var err error
	if b.process != nil {
		err = b.process.stop()
	}
	return errors.Join(err, b.dir.remove())
}

// Addr returns the address of a listener. It panics if there is none of that name.
func (b *Broker) Addr(listener string) string {
	return net.JoinHostPort(Host, strconv.Itoa(b.port(listener)))
}

func (b *Broker) port(listener string) int {
	port, ok := b.ports.byListener[listener]
	if !ok {
		panic("broker: no listener is named " + listener)
	}
	return port
}

// String names the launcher.
func (b *Broker) String() string {
	return strings.TrimSpace("Kafka "+string(b.config.Release)) + " on " + b.launcher.String()
}
