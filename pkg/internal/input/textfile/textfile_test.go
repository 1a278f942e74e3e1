package textfile_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
)

func formatLines(r io.Reader) (all string) {
	for line, err := range textfile.Lines(textfile.Decode(r)) {
		if err != nil {
			return all + err.Error()
		}
		all += fmt.Sprintf("%d:%s ", line.Number, line.Text)
	}
	return all
}

func TestLines_AcceptsAnyEncodingAndLineEnding(t *testing.T) {
	for _, encoded := range []string{
		"aé\n\nb", "\ufeffaé\r\n\r\nb\r\n", "aé\r\rb\r", "\xff\xfea\x00\xe9\x00\n\x00\n\x00b\x00", "\x00a\x00\xe9\x00\n\x00\n\x00b",
	} {
		if actual := formatLines(iotest.OneByteReader(strings.NewReader(encoded))); actual != "1:aé 2: 3:b " {
			t.Errorf("%q: got %q", encoded, actual)
		}
	}
}

func TestLines_ReportsNumberOfOversizedLine(t *testing.T) {
	if actual := formatLines(strings.NewReader("a\n" + strings.Repeat("x", 2*textfile.MaxRecordBytes))); !strings.Contains(actual, "line 2 exceeds 1 MiB") {
		t.Errorf("got %.100q", actual)
	}
}
