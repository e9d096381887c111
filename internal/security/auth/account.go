// Package auth knows the accounts, checks RocketMQ's signatures, and says which request
// needs which permission. No error, log line or formatted value from here holds a secret.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"

	"github.com/gantrymq/gantry/fsm"
)

// Secret is a secret key. It prints as a placeholder.
type Secret string

func (Secret) String() string { return "[secret]" }

// GoString keeps it out of %#v too.
func (s Secret) GoString() string { return s.String() }

// MarshalText keeps it out of JSON logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Credentials identify an account.
type Credentials struct {
	AccessKey string
	SecretKey Secret
}

// Perm is a set of rights on a topic or a group. The zero value denies.
type Perm uint8

// The rights.
const (
	Pub Perm = 1 << iota
	Sub
)

// Account is one entry of the ACL file. An admin may do everything.
type Account struct {
	Credentials
	Admin bool

	defaultTopic, defaultGroup Perm
	topics, groups             map[string]Perm
}

// MayUseTopic reports whether a has any of the rights. A retry topic counts as its group,
// whose consumers both write and read it.
func (a *Account) MayUseTopic(topic string, anyOf Perm) bool {
	if group, isRetry := fsm.RetryGroup(topic); isRetry {
		return a.MayUseGroup(group)
	}
	return a.Admin || permOn(topic, a.topics, a.defaultTopic)&anyOf != 0
}

// MayUseGroup reports whether a may consume in a group, and look at it.
func (a *Account) MayUseGroup(group string) bool {
	return a.Admin || permOn(group, a.groups, a.defaultGroup)&Sub != 0
}

func permOn(name string, listed map[string]Perm, otherwise Perm) Perm {
	if perm, isListed := listed[name]; isListed {
		return perm
	}
	return otherwise
}

// equal takes the same time whatever the lengths.
func (s Secret) equal(other Secret) bool {
	ours, theirs := sha256.Sum256([]byte(s)), sha256.Sum256([]byte(other))
	return subtle.ConstantTimeCompare(ours[:], theirs[:]) == 1
}
