//go:build !unix

package bert

import "os"

// mapFile reads the whole file at path, because Windows cannot replace a file that is mapped.
func mapFile(path string) (data []byte, unmap func() error, err error) {
	data, err = os.ReadFile(path)
	return data, func() error { return nil }, err
}
