package tlsconf

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/klink/klink/linkerr"
)

// maxExamined is how many certificates of a chain are examined for a fault. It is Java's limit for a chain.
const maxExamined = 10

var weakSignatures = []x509.SignatureAlgorithm{
	x509.MD2WithRSA, x509.MD5WithRSA, x509.SHA1WithRSA, x509.DSAWithSHA1, x509.ECDSAWithSHA1,
}

// hinted is [linkerr.Errorf] with a hint that replaces the cause's default one.
func hinted(cause linkerr.Cause, hint, format string, args ...any) *linkerr.Error {
	failure := linkerr.Errorf(cause, format, args...)
	failure.Hint = hint
	return failure
}

func subjectOf(c *x509.Certificate) string { return distinguishedName(c.RawSubject) }

func isSelfIssued(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, c.RawIssuer) }

// isWeaklySigned ignores a root's signature on itself, which no peer checks.
func isWeaklySigned(c *x509.Certificate) bool {
	return slices.Contains(weakSignatures, c.SignatureAlgorithm) && !isSelfIssued(c)
}

// excludesUsage reports whether c lists its extended key usages, and usage is not among them.
func excludesUsage(c *x509.Certificate, usage x509.ExtKeyUsage) bool {
	limited := len(c.ExtKeyUsage) > 0 || len(c.UnknownExtKeyUsage) > 0
	return limited && !slices.Contains(c.ExtKeyUsage, usage) && !slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageAny)
}

// outOfDate returns a phrase such as "expired at ...", to put after the name of c. It returns "" if c is valid now.
func outOfDate(c *x509.Certificate, now time.Time) string {
	switch {
	case now.After(c.NotAfter):
		return fmt.Sprintf("expired at %s", c.NotAfter.UTC().Format(time.RFC3339))
	case now.Before(c.NotBefore):
		return fmt.Sprintf("is not valid until %s", c.NotBefore.UTC().Format(time.RFC3339))
	default:
		return ""
	}
}
