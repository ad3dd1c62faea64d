package broker

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// scramIterations is the least that Kafka accepts.
const scramIterations = 4096

// User is someone who can log in.
type User struct {
	Name, Password string
	// Mechanisms are those under which the broker knows the user.
	Mechanisms []Mechanism
}

// The users that every broker knows.
var (
	// Alice logs in with any mechanism.
	Alice = User{"alice", "alice-secret", []Mechanism{Plain, SCRAMSHA256, SCRAMSHA512}}
	// Punctuated has the two characters that SCRAM escapes in a name.
	Punctuated = User{"a,b=c", "p,w=d", []Mechanism{SCRAMSHA256, SCRAMSHA512}}
	// Unnormalized has a password that SASLprep would change, which Kafka does not apply.
	Unnormalized = User{"half", "secret-\u00bd", []Mechanism{SCRAMSHA256, SCRAMSHA512}}
	// SHA256Only is unknown to SCRAM-SHA-512.
	SHA256Only = User{"bob", "bob-secret", []Mechanism{SCRAMSHA256}}

	scramUsers = []User{Alice, Punctuated, Unnormalized, SHA256Only}
)

var scramMechanisms = map[Mechanism]kadm.ScramMechanism{SCRAMSHA256: kadm.ScramSha256, SCRAMSHA512: kadm.ScramSha512}

// PutSCRAMUsers adds users or changes their passwords, and returns once logins see the change.
func (b *Broker) PutSCRAMUsers(ctx context.Context, users ...User) error {
	// Kafka refuses a request that names a user twice, so each mechanism needs its own request.
	for mechanism, code := range scramMechanisms {
		var upserts []kadm.UpsertSCRAM
		for _, user := range users {
			if slices.Contains(user.Mechanisms, mechanism) {
				upserts = append(upserts, kadm.UpsertSCRAM{
					User: user.Name, Password: user.Password, Mechanism: code, Iterations: scramIterations,
				})
			}
		}
		if len(upserts) == 0 {
			continue
		}
		altered, err := b.admin.AlterUserSCRAMs(ctx, nil, upserts)
		if err == nil {
			err = altered.Error()
		}
		if err != nil {
			return fmt.Errorf("put %s users: %w", mechanism, err)
		}
	}
	return b.awaitMetadata(ctx)
}

// awaitMetadata returns once the broker has applied every change that the controller has acknowledged. The broker
// applies changes in batches, and the topics of a batch first. One new topic could share a batch with the earlier
// changes, and so appear before them. A second topic, created after the first has appeared, must be in a later batch.
func (b *Broker) awaitMetadata(ctx context.Context) error {
	for range 2 {
		if _, err := b.CreateTopic(ctx, 1); err != nil {
			return err
		}
	}
	return nil
}
