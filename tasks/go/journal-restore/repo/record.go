// Package journal writes and restores the settings store's append-only journal.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

var (
	// ErrTorn means that the journal ends inside a record.
	ErrTorn = errors.New("journal: torn record")
	// ErrCorrupt means that a record is damaged.
	ErrCorrupt = errors.New("journal: corrupt record")
)

// MaxBody is the size of the largest record body.
const MaxBody = 1 << 20

const headerSize = 8

// Op says what a record does.
type Op byte

const (
	OpPut Op = iota + 1
	OpDelete
	OpCommit
)

// Record is one entry of a journal.
type Record struct {
	Op         Op
	Key, Value string
}

func (r Record) encode() []byte {
	out := make([]byte, headerSize)
	out = append(out, byte(r.Op))
	out = binary.AppendUvarint(out, uint64(len(r.Key)))
	out = append(out, r.Key...)
	out = append(out, r.Value...)
	body := out[headerSize:]
	binary.BigEndian.PutUint32(out, uint32(len(body)))
	binary.BigEndian.PutUint32(out[4:], crc32.ChecksumIEEE(body))
	return out
}

// decode parses a body, which is not empty, and checks it against its header.
func decode(header, body []byte) (Record, error) {
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(header[4:]) {
		return Record{}, fmt.Errorf("%w: wrong checksum", ErrCorrupt)
	}
	op := Op(body[0])
	keySize, n := binary.Uvarint(body[1:])
	if op < OpPut || op > OpCommit || n <= 0 || keySize > uint64(len(body)-1-n) {
		return Record{}, fmt.Errorf("%w: malformed body", ErrCorrupt)
	}
	rest := body[1+n:]
	return Record{Op: op, Key: string(rest[:keySize]), Value: string(rest[keySize:])}, nil
}
