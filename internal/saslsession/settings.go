package saslsession

import (
	"math"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// CheckClientID refuses an id that no request can carry.
func CheckClientID(id string) error {
	if len(id) > math.MaxInt16 {
		return linkerr.Errorf(linkerr.Config, "ClientID has %d bytes, and Kafka's limit is %d", len(id), math.MaxInt16)
	}
	return nil
}

// CheckName refuses the name of a mechanism whose constructor was given a wrong argument.
func CheckName(name string) error {
	if name == "" {
		return linkerr.Errorf(linkerr.Config, "SASL has a mechanism with no name: check the arguments that it was made with")
	}
	return nil
}

// CheckOffer refuses mechanisms that a server cannot offer.
func CheckOffer(mechanisms []authenticator.ServerMechanism) error {
	if len(mechanisms) == 0 {
		return linkerr.Errorf(linkerr.Config, "SASL is set, and has no mechanism")
	}
	named := map[string]bool{}
	for _, mechanism := range mechanisms {
		if mechanism == nil {
			return linkerr.Errorf(linkerr.Config, "SASL has a nil entry")
		}
		name := mechanism.Name()
		if named[name] {
			return linkerr.Errorf(linkerr.Config, "SASL has %s twice", name)
		}
		if err := CheckName(name); err != nil {
			return err
		}
		named[name] = true
	}
	return nil
}
