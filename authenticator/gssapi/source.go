package gssapi

import (
	"cmp"
	"crypto/sha256"
	"path/filepath"

	"github.com/klink/klink/authenticator/gssapi/internal/kdc"
	"github.com/klink/klink/authenticator/gssapi/internal/krb5conf"
	"github.com/klink/klink/authenticator/gssapi/internal/store"
	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/linkerr"
)

const (
	hintKeytab = "check the path and the principal: klist -k lists a keytab"
	hintKinit  = "run kinit, or log in from a keytab"
)

// credentials are the content of a keytab or a ticket cache at one moment. A keytab sets keys, and a
// ticket cache sets cache.
type credentials struct {
	path   string
	digest [sha256.Size]byte
	owner  store.Principal
	keys   []store.Key
	cache  store.Cache
}

// source reads the keytab or the ticket cache. Each login reads the file again, which is cheap compared with the login
// and misses no change.
type source func() (credentials, error)

func newSource(config Config, realms *krb5conf.Config) (source, error) {
	var owner *store.Principal
	if config.Principal != "" {
		owner = new(store.ParsePrincipal(config.Principal))
		owner.Realm = cmp.Or(owner.Realm, realms.DefaultRealm())
	}
	switch {
	case config.Keytab == "":
		return cacheSource(cmp.Or(config.Cache, realms.DefaultCache()), owner)
	case config.Cache == "":
		return keytabSource(config.Keytab, owner)
	}
	return nil, misconfigured("set one of them", "both a keytab and a ticket cache are given")
}

func keytabSource(name string, owner *store.Principal) (source, error) {
	path, err := store.KeytabPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, misconfigured(hintKeytab, "%w", err)
	}
	read := func() (credentials, error) {
		data, err := limited.ReadRegular(path, store.MaxSize)
		if err != nil {
			return credentials{}, unavailable(hintKeytab, "the keytab: %w", err)
		}
		keys, err := store.ParseKeytab(data, owner)
		if err != nil {
			return credentials{}, unavailable(hintKeytab, "the keytab %s %w", path, err)
		}
		return credentials{path: path, digest: sha256.Sum256(data), owner: keys[0].Owner, keys: keys}, nil
	}
	if _, err := read(); err != nil {
		return nil, misconfigured(hintKeytab, "%w", linkerr.From(err, linkerr.Config).Err)
	}
	return read, nil
}

func cacheSource(name string, owner *store.Principal) (source, error) {
	locate, err := store.LocateCache(name)
	if err != nil {
		return nil, misconfigured(
			"set KRB5CCNAME=FILE:/some/path and run kinit again, or log in from a keytab", "%w", err)
	}
	return func() (credentials, error) {
		var data []byte
		path, err := locate()
		if err == nil {
			data, err = limited.ReadRegular(path, store.MaxSize)
		}
		if err != nil {
			return credentials{}, unavailable(hintKinit, "the ticket cache: %w", err)
		}
		cache, err := store.ParseCache(data)
		if err != nil {
			return credentials{}, unavailable(hintKinit, "the ticket cache %s %w", path, err)
		}
		if owner != nil && !owner.Matches(cache.Owner) {
			return credentials{}, unavailable(hintKinit, "the ticket cache %s belongs to %s, not to %s",
				path, cache.Owner, owner)
		}
		return credentials{path: path, digest: sha256.Sum256(data), owner: cache.Owner, cache: cache}, nil
	}, nil
}

func unavailable(hint, format string, args ...any) error {
	return kdc.Hinted(linkerr.CredentialsUnavailable, hint, format, args...)
}
