package provision

// Kind says what happened to a step.
type Kind string

const (
	Started Kind = "started"
	Done    Kind = "done"
	Failed  Kind = "failed"
)

// Event is what an observer is told.
type Event struct {
	Kind Kind
	Path string
	// Err is set if something failed.
	Err error
}
