// Package stdio serves newline-delimited JSON-RPC messages over a pipe. It replaces mcp-go's loop, which reads lines of
// any length, runs pipelined calls out of order, and cancels them at EOF.
package stdio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
)

const (
	// orderingTimeout is how long a message delays the next one. Messages are answered in order unless one takes longer.
	orderingTimeout = 250 * time.Millisecond
	maxInFlight     = 16
)

// Serve passes each line of in to handle, and writes the response to out unless it is nil. At EOF it waits for all responses.
func Serve(ctx context.Context, in io.Reader, out io.Writer, handle func(context.Context, []byte) []byte) error {
	var (
		running   sync.WaitGroup
		semaphore = make(chan struct{}, maxInFlight)
		writeMu   sync.Mutex
		writeErr  error
	)
	reply := func(message []byte) {
		writeMu.Lock()
		defer writeMu.Unlock()
		if message != nil && writeErr == nil {
			_, writeErr = out.Write(append(message, '\n'))
		}
	}
	err := forEachLine(bufio.NewReaderSize(in, 64<<10), func(line []byte, isComplete bool) {
		if !isComplete {
			reply(api.ProtocolError(messageID(line), mcp.INVALID_REQUEST, "limit_exceeded: the message is over 1 MiB. Send less at a time."))
			return
		}
		semaphore <- struct{}{}
		done := make(chan struct{})
		running.Go(func() {
			reply(handle(ctx, line))
			close(done)
			<-semaphore
		})
		select {
		case <-done:
		case <-time.After(orderingTimeout):
		}
	})
	running.Wait()
	return errors.Join(err, writeErr)
}

// forEachLine calls visit for each non-blank line of r. Of a line that is too long it keeps only both ends, where the message id is.
func forEachLine(r *bufio.Reader, visit func(line []byte, isComplete bool)) error {
	const keptBytes = 256
	for {
		var line []byte
		isComplete, err := true, bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) {
			var part []byte
			part, err = r.ReadSlice('\n')
			if line = append(line, part...); !isComplete || len(line) > api.MaxMessageBytes+len("\r\n") {
				line, isComplete = append(line[:keptBytes], line[len(line)-keptBytes:]...), false
			}
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 || !isComplete {
			visit(line, isComplete)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var idPattern = sync.OnceValue(func() *regexp.Regexp {
	const id = `"id"\s*:\s*(0|-?[1-9]\d*|"[\w.:-]*")`
	return regexp.MustCompile(`^\{[^{]*?` + id + `|` + id + `[^{}]*\}$`)
})

// messageID returns the id at either end of an oversized message, so that its sender gets a response.
func messageID(ends []byte) []byte {
	if g := idPattern().FindSubmatch(ends); g != nil {
		return append(bytes.Clone(g[1]), g[2]...)
	}
	return nil
}
