package backup

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"os"
)

// maxBlockBytes is the size from which a spoolWriter starts another block.
const maxBlockBytes = 256 << 10

// spool is a temporary file of blocks. They are encrypted with a key that exists only
// in memory, so no text remains on the disk, whether or not the process ends normally.
type spool struct {
	file *os.File
	aead cipher.AEAD
	size int64
}

// block locates one encrypted list of records in a spool.
type block struct {
	offset int64
	length int
}

// newSpool creates a spool in directory, or if that is empty in the system's temporary directory.
func newSpool(directory string) (*spool, error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	blockCipher, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(blockCipher)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(directory, ".memanto-spool-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // Windows cannot unlink an open file, and leaves that to close
	return &spool{file: file, aead: aead}, nil
}

func (s *spool) close() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

// readRecords returns the records of b in write order.
func (s *spool) readRecords(b block) (records [][]byte, err error) {
	data := make([]byte, b.length)
	if _, err := s.file.ReadAt(data, b.offset); err != nil {
		return nil, err
	}
	if data, err = s.aead.Open(data[:0], nil, data, nil); err != nil {
		return nil, err
	}
	for len(data) > 0 {
		end := 4 + binary.BigEndian.Uint32(data)
		records, data = append(records, data[4:end]), data[end:]
	}
	return records, nil
}

// spoolWriter writes one sequence of records to a spool, which it may share with other writers.
type spoolWriter struct {
	spool   *spool
	blocks  []block
	pending []byte
}

// writeRecords appends records to the sequence, all in the same block.
func (w *spoolWriter) writeRecords(records ...[]byte) error {
	for _, record := range records {
		w.pending = append(binary.BigEndian.AppendUint32(w.pending, uint32(len(record))), record...)
	}
	if len(w.pending) < maxBlockBytes {
		return nil
	}
	return w.flush()
}

// flush turns the pending records into a block.
func (w *spoolWriter) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	written, err := w.spool.file.Write(w.spool.aead.Seal(nil, nil, w.pending, nil))
	w.blocks, w.pending = append(w.blocks, block{w.spool.size, written}), nil
	w.spool.size += int64(written)
	return err
}
