package hostport

import (
	"context"
	"errors"
	"net/netip"

	"github.com/klink/klink/internal/offload"
)

// Resolver turns an address into those to try.
type Resolver = func(ctx context.Context, addr string) ([]netip.AddrPort, error)

// Resolve returns at least one address or an error, whatever the resolver does.
func Resolve(ctx context.Context, resolver Resolver, addr string) (found []netip.AddrPort, err error) {
	defer offload.Recover("the Resolve hook", &err)
	if found, err = resolver(ctx, addr); err == nil && len(found) == 0 {
		err = errors.New("the name has no address")
	}
	return found, err
}
