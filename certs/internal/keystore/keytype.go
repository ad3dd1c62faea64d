package keystore

import (
	"encoding/asn1"
	"fmt"
	"math/big"

	"github.com/klink/klink/certs/internal/keystore/pbe"
)

const oidECKey = "1.2.840.10045.2.1"

// keyTypeNames has the algorithms and curves of keys. The name is empty for those that Go can use.
var keyTypeNames = map[string]string{
	"1.2.840.113549.1.1.1": "", // RSA
	"1.3.101.112":          "", // Ed25519
	"1.2.840.10045.3.1.7":  "", // P-256
	"1.3.132.0.34":         "", // P-384
	"1.3.132.0.35":         "", // P-521

	"1.2.840.10040.4.1":       "DSA",
	"1.2.840.113549.1.1.10":   "RSA-PSS",
	"1.2.840.113549.1.3.1":    "Diffie-Hellman",
	"1.2.840.10046.2.1":       "Diffie-Hellman",
	"1.3.101.110":             "X25519",
	"1.3.101.111":             "X448",
	"1.3.101.113":             "Ed448",
	"1.2.643.2.2.19":          "GOST R 34.10-2001",
	"1.2.643.7.1.1.1.1":       "GOST R 34.10-2012",
	"1.2.643.7.1.1.1.2":       "GOST R 34.10-2012",
	"2.16.840.1.101.3.4.3.17": "ML-DSA-44",
	"2.16.840.1.101.3.4.3.18": "ML-DSA-65",
	"2.16.840.1.101.3.4.3.19": "ML-DSA-87",

	"1.2.840.10045.3.1.1":   "P-192",
	"1.3.132.0.10":          "secp256k1",
	"1.3.36.3.3.2.8.1.1.7":  "brainpoolP256r1",
	"1.3.36.3.3.2.8.1.1.11": "brainpoolP384r1",
	"1.3.36.3.3.2.8.1.1.13": "brainpoolP512r1",
	"1.2.156.10197.1.301":   "SM2",
}

// unusableKeyType names the type of a key that crypto/x509 has refused. It returns "" if the type is not the reason.
func unusableKeyType(der []byte) string {
	if key, err := pbe.Unmarshal[pkcs8Key](der); err == nil {
		if key.Algorithm.Algorithm.String() == oidECKey {
			return unusableCurve(key.Algorithm.Parameters.FullBytes)
		}
		return keyTypeName(key.Algorithm.Algorithm)
	}
	if sec1, err := pbe.Unmarshal[struct {
		Version int
		Key     []byte
		Curve   asn1.RawValue `asn1:"tag:0,explicit"`
	}](der); err == nil {
		return unusableCurve(sec1.Curve.Bytes)
	}
	// OpenSSL's traditional form of a DSA key has six numbers: a version, p, q, g, the public key and the private key.
	const dsaNumbers = 6
	if numbers, err := pbe.Unmarshal[[]*big.Int](der); err == nil && len(numbers) == dsaNumbers {
		return "DSA"
	}
	return ""
}

func unusableCurve(params []byte) string {
	curve, err := pbe.Unmarshal[asn1.ObjectIdentifier](params)
	if err != nil {
		return "EC with explicit parameters in place of a curve's name"
	}
	if name := keyTypeName(curve); name != "" {
		return "EC on the curve " + name
	}
	return ""
}

func keyTypeName(oid asn1.ObjectIdentifier) string {
	name, known := keyTypeNames[oid.String()]
	if known {
		return name
	}
	return fmt.Sprintf("%.64s", oid.String())
}
