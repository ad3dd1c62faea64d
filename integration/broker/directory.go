package broker

import (
	"os"
	"path"
	"path/filepath"
)

// directory holds a broker's files on this machine. The inner directory is world-readable, because the container's
// user must read it. The root is private, which keeps out other users of this machine.
type directory struct{ root string }

func newDirectory() (directory, error) {
	root, err := os.MkdirTemp("", "klink-kafka-")
	if err != nil {
		return directory{}, err
	}
	dir := directory{root: root}
	if err := os.Mkdir(dir.path(), 0o700); err != nil {
		return dir, err
	}
	return dir, os.Chmod(dir.path(), 0o755)
}

func (d directory) path() string { return filepath.Join(d.root, "broker") }

func (d directory) write(name string, content []byte) error {
	file := filepath.Join(d.path(), name)
	if err := os.WriteFile(file, content, 0o600); err != nil {
		return err
	}
	// The umask limits the mode of a new file, but does not affect Chmod.
	return os.Chmod(file, 0o644)
}

func (d directory) remove() error { return os.RemoveAll(d.root) }

// WriteFile puts a file in the broker's directory, and returns the path at which the broker
// and Kafka's tools find it.
func (b *Broker) WriteFile(name string, content []byte) (string, error) {
	return path.Join(b.site.dir, name), b.dir.write(name, content)
}
