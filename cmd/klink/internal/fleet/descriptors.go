package fleet

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// spareDescriptors leaves room for one more selector and its link.
const spareDescriptors = 8

// CheckDescriptors fails unless this process has enough file descriptors for both ends of that many links. Without this
// check, an endpoint that cannot accept would show only as a timeout. It really opens the descriptors, because the
// process's limit does not say how many are in use.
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
