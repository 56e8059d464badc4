package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Reader reads the records of a journal.
type Reader struct {
	src io.Reader
}

// NewReader returns a Reader of the journal in src.
func NewReader(src io.Reader) *Reader {
	return &Reader{src: src}
}

// Next returns the next record. The README lists its errors.
func (r *Reader) Next() (Record, error) {
	header, err := r.take(headerSize)
	switch {
	case err != nil:
		return Record{}, err
	case len(header) == 0:
		return Record{}, io.EOF
	case len(header) < headerSize:
		return Record{}, ErrTorn
	}

	size := int(binary.BigEndian.Uint32(header))
	if size <= 0 || size > MaxBody {
		return Record{}, fmt.Errorf("%w: a body of %d bytes", ErrCorrupt, size)
	}
	body, err := r.take(size)
	switch {
	case err != nil:
		return Record{}, err
	case len(body) < size:
		return Record{}, ErrTorn
	}
	return decode(header, body)
}

// take returns the next size bytes, or as many as the source has left.
func (r *Reader) take(size int) ([]byte, error) {
	buf := make([]byte, size)
	n, err := r.src.Read(buf)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}
