package pack

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
)

// fragment is the part of the page that shows one entry. A verifier keeps only its size and digest.
type fragment struct {
	html   []byte
	size   int
	digest [sha256.Size]byte
}

// retainFunc converts rendered HTML to the fragment that is retained until the page is written.
type retainFunc func(html []byte) fragment

func retainHTML(html []byte) fragment { return fragment{html: bytes.Clone(html)} }

func retainDigest(html []byte) fragment {
	return fragment{size: len(html), digest: sha256.Sum256(html)}
}

// sink consumes the page incrementally.
type sink interface {
	io.Writer
	writeFragment(*fragment) error
}

// writerSink is the sink that writes the page.
type writerSink struct{ io.Writer }

func (w writerSink) writeFragment(f *fragment) error {
	_, err := w.Write(f.html)
	return err
}

// comparingSink is the sink that compares its input with an existing page, and fails at the first difference.
type comparingSink struct{ page *bufio.Reader }

var errPageDiffers = errors.New("the page differs")

func (c comparingSink) Write(expected []byte) (int, error) {
	return len(expected), c.writeFragment(new(retainDigest(expected)))
}

func (c comparingSink) writeFragment(expected *fragment) error {
	actual := make([]byte, expected.size)
	if _, err := io.ReadFull(c.page, actual); err != nil || sha256.Sum256(actual) != expected.digest {
		return errPageDiffers
	}
	return nil
}

func (c comparingSink) isAtEnd() bool {
	_, err := c.page.ReadByte()
	return errors.Is(err, io.EOF)
}
