package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestCreate_LeavesNoFileWhenWriteFails(t *testing.T) {
	dir := t.TempDir()
	err := Create(filepath.Join(dir, "key"), 0o600, func(file *os.File) error {
		_, _ = file.WriteString("half")
		return syscall.ENOSPC
	})
	if remaining, _ := os.ReadDir(dir); !errors.Is(err, syscall.ENOSPC) || len(remaining) > 0 {
		t.Errorf("got %v, and %v is left", err, remaining)
	}
}
