// Package textfile reads text files in bounded memory. It accepts UTF-8 and UTF-16, byte order marks, and any line ending.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// MaxRecordBytes is the maximum size in bytes of a line, row, JSON element or configuration file.
const MaxRecordBytes = 1 << 20

// Decode drops a byte order mark, and turns UTF-16 into UTF-8. Other bytes pass unchanged.
func Decode(r io.Reader) *bufio.Reader {
	const size = 64 << 10
	buffered := bufio.NewReaderSize(r, size)
	start, _ := buffered.Peek(4) // a read error recurs on the first Read
	order := unicode.LittleEndian
	switch {
	case bytes.HasPrefix(start, []byte("\ufeff")):
		_, _ = buffered.Discard(3)
		return buffered
	case bytes.HasPrefix(start, []byte{0xff, 0xfe}), bytes.HasPrefix(start, []byte{0xfe, 0xff}):
	case len(start) == 4 && start[0] != 0 && start[1] == 0 && start[2] != 0 && start[3] == 0:
	case len(start) == 4 && start[0] == 0 && start[1] != 0 && start[2] == 0 && start[3] != 0:
		order = unicode.BigEndian
	default:
		return buffered
	}
	return bufio.NewReaderSize(transform.NewReader(buffered, unicode.UTF16(order, unicode.UseBOM).NewDecoder()), size)
}

// ReadFile returns the decoded text of the file name, or an error if it exceeds limit bytes.
func ReadFile(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(Decode(file), limit+1))
	if int64(len(text)) > limit {
		return nil, apierror.New(apierror.LimitExceeded, "%s exceeds %d bytes. Check that it is the right file.", name, limit)
	}
	return text, err
}

// Line is one line of a file, without its ending. Text is valid until the next line is read.
type Line struct {
	Number int
	Text   []byte
}

// Lines yields each line, whether it ends in LF, CRLF or CR.
func Lines(r io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 64<<10), MaxRecordBytes+len("\r\n"))
		scanner.Split(splitLine)
		number := 1
		for ; scanner.Scan(); number++ {
			if !yield(Line{number, scanner.Bytes()}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{Number: number}, apierror.New(apierror.LimitExceeded, "line %d exceeds 1 MiB. Check that this is the right file.", number))
		} else if err != nil {
			yield(Line{Number: number}, err)
		}
	}
}

func splitLine(data []byte, atEOF bool) (int, []byte, error) {
	advance, line, err := bufio.ScanLines(data, atEOF)
	if line == nil && len(data) > 0 {
		line = data[:len(data)-1] // a last CR may be half of a CRLF
	}
	if i := bytes.IndexByte(line, '\r'); i >= 0 {
		return i + 1, line[:i], nil
	}
	if advance == 0 {
		return 0, nil, err
	}
	return advance, line, err
}
