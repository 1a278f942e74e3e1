// Package atomicfile creates files that are either complete or absent, and never overwrites an existing file.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Create creates the file path with mode and the contents that write produces. The file appears only if write succeeds. It
// returns an error that wraps os.ErrExist if path exists.
func Create(path string, mode os.FileMode, write func(*os.File) error) error {
	if _, err := os.Lstat(path); err == nil {
		return &os.PathError{Op: "create", Path: path, Err: os.ErrExist}
	}
	tempFile, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(tempFile.Name()) }()
	_ = tempFile.Chmod(mode) // the file starts as 0600, and some file systems have no modes
	if err := errors.Join(write(tempFile), tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces a file that another process created meanwhile. Some removable media do not support links.
	if err = os.Link(tempFile.Name(), path); err != nil && !errors.Is(err, os.ErrExist) {
		err = os.Rename(tempFile.Name(), path)
	}
	if directory, openErr := os.Open(filepath.Dir(path)); openErr == nil {
		_ = directory.Sync() // unsupported on Windows
		_ = directory.Close()
	}
	return err
}

// WriteIfMissing writes data to path unless the file exists. An empty file, as left by a full disk, counts as missing.
func WriteIfMissing(path string, data []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Remove(path) // if this fails, the file's reader reports the problem
	}
	err := Create(path, mode, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}
