package journal

import (
	"fmt"
	"io"
)

// Writer appends records to a journal.
type Writer struct {
	dst io.Writer
}

// NewWriter returns a Writer that appends to dst.
func NewWriter(dst io.Writer) *Writer {
	return &Writer{dst: dst}
}

// Put sets a key at the next commit.
func (w *Writer) Put(key, value string) error {
	return w.write(Record{Op: OpPut, Key: key, Value: value})
}

// Delete removes a key at the next commit.
func (w *Writer) Delete(key string) error {
	return w.write(Record{Op: OpDelete, Key: key})
}

// Commit makes the puts and deletes before it take effect.
func (w *Writer) Commit() error {
	return w.write(Record{Op: OpCommit})
}

func (w *Writer) write(r Record) error {
	data := r.encode()
	if len(data)-headerSize > MaxBody {
		return fmt.Errorf("journal: the record for %q is too large", r.Key)
	}
	_, err := w.dst.Write(data)
	return err
}
