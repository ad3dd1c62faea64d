package linkerr_test

import (
	"errors"
	"fmt"

	"github.com/klink/klink/linkerr"
)

func Example() {
	// A selector or a dialer gives such an error.
	var err error = linkerr.New(linkerr.Refused, nil).At("broker-1:9093", linkerr.StageTCP)

	fmt.Println(errors.Is(err, linkerr.Refused), linkerr.IsRetriable(err))
	if failure, ok := errors.AsType[*linkerr.Error](err); ok {
		fmt.Println(failure.Addr, failure.Stage, failure.Cause)
	}
	// Output:
	// true true
	// broker-1:9093 tcp refused
}
