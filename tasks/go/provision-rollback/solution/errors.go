package provision

import "errors"

// StepError says which step failed.
type StepError struct {
	Path string
	Err  error
}

func (e *StepError) Error() string { return e.Path + ": " + e.Err.Error() }

func (e *StepError) Unwrap() error { return e.Err }

type permanentError struct {
	error
}

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that another attempt would not cure.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

func isPermanent(err error) bool {
	return errors.As(err, new(permanentError))
}
