package saslsession

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/kafkawire"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/transport"
)

// Listener holds the settings that all the sessions of a server share.
type Listener struct {
	// FailureDelay delays the reply to a failed login, to slow down password guessing.
	FailureDelay time.Duration
	// SessionLifetime, if positive, is the longest that a session lasts.
	SessionLifetime time.Duration
	// CurrentVersions, if not nil, returns the list for each reply to ApiVersions.
	CurrentVersions func(context.Context) ([]transport.APIVersion, error)

	mechanisms map[string]authenticator.ServerMechanism
	offered    []string
	versions   []transport.APIVersion
	// badSettings, if not nil, is the error with which every link fails.
	badSettings error
}

// NewListener returns a listener that offers mechanisms, and answers ApiVersions with versions. The requests of a login
// are added to that list. If one is already listed, its newest version is lowered to the newest that we support.
func NewListener(mechanisms []authenticator.ServerMechanism, versions []transport.APIVersion) *Listener {
	l := &Listener{mechanisms: map[string]authenticator.ServerMechanism{}, versions: withLoginVersions(versions)}
	if l.badSettings = CheckOffer(mechanisms); l.badSettings != nil {
		return l
	}
	for _, mechanism := range mechanisms {
		name := mechanism.Name()
		l.mechanisms[name], l.offered = mechanism, append(l.offered, name)
	}
	return l
}

func withLoginVersions(versions []transport.APIVersion) []transport.APIVersion {
	versions = slices.Clone(versions)
	for _, ours := range []transport.APIVersion{
		{Key: handshakeKey, Max: newestHandshake},
		{Key: apiVersionsKey, Max: newestAPIVersions},
		{Key: authenticateKey, Max: newestAuthenticate},
	} {
		if i := slices.IndexFunc(versions, func(api transport.APIVersion) bool { return api.Key == ours.Key }); i >= 0 {
			versions[i].Max = min(versions[i].Max, ours.Max)
		} else {
			versions = append(versions, ours)
		}
	}
	slices.SortFunc(versions, func(a, b transport.APIVersion) int { return cmp.Compare(a.Key, b.Key) })
	return versions
}

// versionsNow returns the list for one client.
func (l *Listener) versionsNow(ctx context.Context) (versions []transport.APIVersion, err error) {
	if l.CurrentVersions == nil {
		return l.versions, nil
	}
	err = backend.Call("CurrentAPIVersions", func() error {
		versions, err = l.CurrentVersions(ctx)
		return err
	})
	return withLoginVersions(versions), err
}

// NewServer returns the session of one link.
func (l *Listener) NewServer(link authenticator.Link) *Server {
	return &Server{listener: l, link: link, login: transport.Login{Offered: l.offered, APIVersions: l.versions}}
}

func (l *Listener) supports(req *kafkawire.Request) bool {
	return req.Version >= 0 && req.Version <= maxVersion(l.versions, req.Key)
}
