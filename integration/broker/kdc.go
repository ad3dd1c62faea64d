package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// KDC is MIT's Kerberos server on loopback. Its tools see none of this machine's Kerberos files.
type KDC struct {
	// Krb5Conf is the path of a krb5.conf that finds every realm here, and never asks DNS.
	Krb5Conf string

	dir     directory
	tools   map[string]string
	process *process
}

// RunWithKDC is the body of TestMain: it calls run while a KDC serves the realms, of which the first is the
// default. Without MIT Kerberos it skips run, or fails if CI is "true".
func RunWithKDC(realms []string, run func(*KDC) (status int, err error)) (status int) {
	k := &KDC{tools: map[string]string{}}
	err := k.start(realms)
	if maySkip(err) {
		err = announceSkip("of Kerberos", err)
	} else if err == nil {
		status, err = run(k)
	}
	if k.process != nil {
		err = errors.Join(err, k.process.stop())
	}
	if err = errors.Join(err, k.dir.remove()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

func (k *KDC) start(realms []string) (err error) {
	for _, name := range []string{"krb5kdc", "kdb5_util", "kadmin.local", "kinit"} {
		if k.tools[name], err = exec.LookPath(name); err != nil {
			// Debian leaves this directory out of a user's PATH.
			if k.tools[name], err = exec.LookPath("/usr/sbin/" + name); err != nil {
				return missingError("MIT Kerberos's " + name + " is not installed")
			}
		}
	}
	if k.dir, err = newDirectory(); err != nil {
		return err
	}
	if err := k.writeProfile(realms); err != nil {
		return err
	}
	serve := k.command("krb5kdc", "-n")
	for _, realm := range realms {
		if err := k.Run("kdb5_util", "-r", realm, "create", "-s", "-P", "test-only"); err != nil {
			return err
		}
		serve = append(serve, "-r", realm)
	}
	log := newEventLog()
	if k.process, err = startProcess(site{start: serve}, k.dir, log); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	started := func(*events) bool { return strings.Contains(strings.Join(log.tail, ""), "krb5kdc: starting") }
	return log.await(ctx, started)
}

// writeProfile writes krb5.conf. It includes the settings of kdc.conf, because the KDC reads both files.
func (k *KDC) writeProfile(realms []string) error {
	ports, err := freePorts([]Listener{{Name: "KDC"}})
	if err != nil {
		return err
	}
	profile := fmt.Appendf(nil, `[libdefaults]
default_realm = %s
dns_lookup_kdc = false
dns_canonicalize_hostname = false
allow_rc4 = true
[logging]
kdc = FILE:%s
[realms]
`, realms[0], k.Path("log"))
	for _, realm := range realms {
		profile = fmt.Appendf(profile, `%[1]s = {
	kdc = %[2]s:%[3]d
	kdc_listen = %[2]s:%[3]d
	kdc_tcp_listen = %[2]s:%[3]d
	database_name = %[4]s
	key_stash_file = %[4]s.stash
	max_renewable_life = 7d
}
`, realm, loopback, ports.first, k.Path(realm))
	}
	k.Krb5Conf = k.Path("krb5.conf")
	return k.dir.write("krb5.conf", profile)
}

// Path names a file that is removed with the KDC.
func (k *KDC) Path(name string) string { return filepath.Join(k.dir.path(), name) }

func (k *KDC) command(tool string, args ...string) []string {
	variables := []string{
		"KRB5_CONFIG=" + k.Krb5Conf, "KRB5_KDC_PROFILE=" + os.DevNull, "KRB5CCNAME=" + k.Path("cache"),
	}
	return slices.Concat([]string{"env"}, variables, []string{k.tools[tool]}, args)
}

// Run runs kadmin.local or kinit.
func (k *KDC) Run(tool string, args ...string) error {
	command := k.command(tool, args...)
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %q: %w\n%s", tool, args, err, output)
	}
	return nil
}

// Issued counts the tickets that the KDC has issued to client for server. Both are full principal names.
func (k *KDC) Issued(client, server string) (int, error) {
	log, err := os.ReadFile(k.Path("log"))
	return strings.Count(string(log), "}, "+client+" for "+server+"\n"), err
}
