package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReadSettings_DecodesWindowsEncodings(t *testing.T) {
	for _, content := range []string{"{}", "\ufeff{}", "\xff\xfe{\x00}\x00"} {
		file, actual := filepath.Join(t.TempDir(), "grants.json"), ""
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := newDocumentSetter(&actual)(file); err != nil || actual != "{}" {
			t.Errorf("%q: got %q, %v", content, actual, err)
		}
	}
}
