package weburl

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for raw, want := range map[string]bool{
		"https://memory.example.com/mcp": true, "http://localhost:8787/mcp": true, "http://127.0.0.1/mcp": true, "http://[::1]:1/": true,
		"http://memory.example.com/mcp": false, "http://localhost.example.com/": false, "http://127.0.0.1.example.com/": false,
		"https://me:hunter2@memory.example.com/": false, "http://localhost:hunter2@example.com/": false, "https://example.com/#x": false,
		"memory.example.com/mcp": false, "ftp://localhost/": false, "": false,
	} {
		t.Run(raw, func(t *testing.T) {
			_, err := Parse(raw)
			if (err == nil) != want || err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v", raw, err)
			}
		})
	}
}
