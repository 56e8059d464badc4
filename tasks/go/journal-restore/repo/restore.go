package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// State is what a journal adds up to.
type State struct {
	Data    map[string]string
	Commits int
	// Torn is set if the journal ends inside a record.
	Torn bool
}

// Restore replays the journal whose parts are in folder.
func Restore(folder fs.FS) (*State, error) {
	src, err := findParts(folder)
	if err != nil {
		return nil, err
	}
	defer src.close()

	state := &State{Data: map[string]string{}}
	records := NewReader(src)
	var pending []Record
	for {
		record, err := records.Next()
		switch {
		case errors.Is(err, io.EOF):
			return state, nil
		case errors.Is(err, ErrTorn):
			state.Torn = true
			return state, nil
		case err != nil:
			return nil, fmt.Errorf("after commit %d: %w", state.Commits, err)
		case record.Op == OpCommit:
			state.commit(pending)
			pending = pending[:0]
		default:
			pending = append(pending, record)
		}
	}
}

func (s *State) commit(records []Record) {
	for _, record := range records {
		if record.Op == OpPut {
			s.Data[record.Key] = record.Value
		} else {
			delete(s.Data, record.Key)
		}
	}
	s.Commits++
}
