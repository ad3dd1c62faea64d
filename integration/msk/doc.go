// Package msk compares klink's IAM login with franz-go's. It needs no broker.
package msk
