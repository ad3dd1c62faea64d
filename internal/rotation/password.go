package rotation

import "context"

// PasswordRevision returns the revision of the user and the password that credentials gives now.
// It is zero if there are none.
func PasswordRevision(ctx context.Context, credentials func(context.Context) (user, password string, err error)) uint64 {
	if credentials == nil {
		return 0
	}
	user, password, err := credentials(ctx)
	if err != nil {
		return 0
	}
	return Revision(user, password)
}
