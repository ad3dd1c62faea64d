package fleet

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// spareDescriptors is for one more selector and its link.
const spareDescriptors = 8

// CheckDescriptors fails unless this process can hold both ends of so many links. Without it, an endpoint
// that cannot accept would show only as a timeout. It opens them, since a limit does not tell how many
// are in use.
func CheckDescriptors(links int) error {
	needed := 2*links + spareDescriptors
	for opened := range needed {
		file, err := os.Open(os.DevNull)
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			return fmt.Errorf("out of file descriptors: both ends of the links need %d, and %d are free; "+
				"ask for fewer links, or raise the limit (ulimit -n)", needed, opened)
		}
		if err != nil {
			return err
		}
		defer file.Close()
	}
	return nil
}
