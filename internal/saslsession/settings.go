package saslsession

import (
	"math"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// CheckClientID returns an error if id is too long for a request header.
func CheckClientID(id string) error {
	if len(id) > math.MaxInt16 {
		return linkerr.Errorf(linkerr.Config, "ClientID has %d bytes, and Kafka's limit is %d", len(id), math.MaxInt16)
	}
	return nil
}

// CheckName returns an error for an empty mechanism name. A mechanism has one if its constructor was given an invalid
// argument.
func CheckName(name string) error {
	if name == "" {
		return linkerr.Errorf(linkerr.Config,
			"SASL has a mechanism with no name: check the arguments that it was made with")
	}
	return nil
}

// CheckOffer returns an error if mechanisms is empty, or has a nil entry, an empty name or a duplicate name.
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
