package mailroute

import "errors"

// ErrNoEntry means that a Directory has no entry for a key.
var ErrNoEntry = errors.New("no entry")

// Directory is a source of aliases.
type Directory interface {
	// Lookup returns the targets of key. The slice remains the directory's.
	// If there is no entry, the error is ErrNoEntry or wraps it.
	// Any other error means that the directory could not answer.
	Lookup(key string) ([]string, error)
}
