package command

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/pack"
)

// input is a file named on the command line, or standard input for "-".
type input struct {
	file *os.File
	// regular is false for a pipe, which is not seekable.
	regular bool
}

func (in *invocation) openInput(name string) (input, error) {
	file := in.stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return input{}, err
		}
		in.cleanup = append(in.cleanup, func() { _ = file.Close() })
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory. Pass a file", name)
	}
	return input{file: file, regular: err == nil && info.Mode().IsRegular()}, err
}

// isPack reports whether i is an evidence pack. A pipe never is, since reading a zip requires seeking.
func (i input) isPack() bool {
	start := make([]byte, 4)
	_, err := i.file.ReadAt(start, 0)
	return i.regular && err == nil && pack.IsPack(start)
}

// maxPipedBytes limits an export restored from a pipe. It is buffered in memory, since a temporary file would be another copy of its
// text.
const maxPipedBytes = 128 << 20

// export returns i as an export. unread is the remainder of a pipe that was peeked at, which is buffered for rereading. If it is nil,
// the pipe is streamed once.
func (i input) export(unread io.Reader) evidence.Export {
	var buffered bytes.Buffer
	return evidence.Export{Once: !i.regular && unread == nil, Open: func() (io.Reader, error) {
		switch {
		case i.regular:
			return rewind(i.file)
		case unread == nil:
			return i.file, nil
		}
		return io.MultiReader(bytes.NewReader(buffered.Bytes()), io.TeeReader(unread, limitedBuffer{&buffered})), nil
	}}
}

type limitedBuffer struct{ *bytes.Buffer }

func (c limitedBuffer) Write(p []byte) (int, error) {
	if c.Len()+len(p) > maxPipedBytes {
		return 0, apierror.New(apierror.LimitExceeded, "an export read from a pipe is limited to 128 MiB. Save it to a file first.")
	}
	return c.Buffer.Write(p)
}

// rewind seeks to the start of file and returns it.
func rewind(file *os.File) (io.Reader, error) {
	_, err := file.Seek(0, io.SeekStart)
	return file, err
}
