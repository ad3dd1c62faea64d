package krb5conf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
)

// AES lists the key types that are on by default, in MIT's order.
var AES = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

var typeNames = map[int32]string{
	etypeID.AES256_CTS_HMAC_SHA1_96:    "aes256-cts-hmac-sha1-96",
	etypeID.AES128_CTS_HMAC_SHA1_96:    "aes128-cts-hmac-sha1-96",
	etypeID.AES256_CTS_HMAC_SHA384_192: "aes256-cts-hmac-sha384-192",
	etypeID.AES128_CTS_HMAC_SHA256_128: "aes128-cts-hmac-sha256-128",
	etypeID.RC4_HMAC:                   "rc4-hmac",
	etypeID.DES3_CBC_SHA1_KD:           "des3-cbc-sha1",
	etypeID.CAMELLIA128_CTS_CMAC:       "camellia128-cts-cmac",
	etypeID.CAMELLIA256_CTS_CMAC:       "camellia256-cts-cmac",
}

// TypeNames spells key types as krb5.conf does.
func TypeNames(ids ...int32) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = cmp.Or(typeNames[id], "type "+strconv.Itoa(int(id)))
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// LoginKeyTypes are the types to ask for with a keytab, best first.
func (c *Config) LoginKeyTypes() []int32 { return c.keyTypes("default_tkt_enctypes") }

// SessionKeyTypes are the types to ask for in a service ticket, best first.
func (c *Config) SessionKeyTypes() []int32 { return c.keyTypes("default_tgs_enctypes") }

func (c *Config) keyTypes(setting string) []int32 {
	list := strings.ToLower(cmp.Or(c.setting(setting), c.setting("permitted_enctypes"), "default"))
	var ids []int32
	for _, word := range words(list) {
		for _, id := range typesCalled(strings.TrimLeft(word, "+-")) {
			if word[0] == '-' {
				ids = slices.DeleteFunc(ids, func(listed int32) bool { return listed == id })
			} else if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// typesCalled returns the key types that a name in krb5.conf stands for. Like MIT Kerberos, it ignores a type that
// it does not support.
func typesCalled(name string) []int32 {
	switch name {
	case "default", "aes":
		return AES
	case "rc4":
		return []int32{etypeID.RC4_HMAC}
	}
	if id := etypeID.ETypesByName[name]; id == etypeID.RC4_HMAC || slices.Contains(AES, id) {
		return []int32{id}
	}
	return nil
}
