package pack

import (
	"context"
	"io"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
)

// yieldingWriter calls fairshare.Yield before each write, so the loop that feeds it ends with ctx.
type yieldingWriter struct {
	ctx context.Context
	out io.Writer
}

func (w yieldingWriter) Write(data []byte) (int, error) {
	if err := fairshare.Yield(w.ctx); err != nil {
		return 0, err
	}
	return w.out.Write(data)
}

// yieldingReader is yieldingWriter for reads.
type yieldingReader struct {
	ctx context.Context
	in  io.ReaderAt
}

func (r yieldingReader) ReadAt(data []byte, offset int64) (int, error) {
	if err := fairshare.Yield(r.ctx); err != nil {
		return 0, err
	}
	return r.in.ReadAt(data, offset)
}
