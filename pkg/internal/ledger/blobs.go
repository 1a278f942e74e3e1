package ledger

import "context"

// BlobPart identifies one part of a blob. Parts are numbered from 0.
type BlobPart struct {
	File   string
	Number int
}

// FencingTokenPart is the part number for which GetBlobParts returns a blob's latest fencing token.
const FencingTokenPart = -1

// MaxBlobPartBytes is the maximum size of one part.
const MaxBlobPartBytes = 100_000

// BlobStore stores derived files that can be rebuilt from the ledgers.
//
// A blob may contain memory text. A builder therefore acquires a fencing token before it reads the ledgers, and a purge acquires one
// after the tombstone is stored. A blob that was built from erased text can then not be written.
type BlobStore interface {
	// AcquireFencingToken returns a new fencing token for file, and invalidates all earlier ones.
	AcquireFencingToken(ctx context.Context, file string) (token string, err error)

	// PutBlob replaces all the parts of file, or returns ErrConflict if token is no longer valid. A failure may leave a mix of old and new
	// parts. Part 0 is written last, and must contain no memory text. The next Erase removes the old parts permanently.
	PutBlob(ctx context.Context, file, token string, parts [][]byte) error

	// GetBlobParts returns the data of each of parts, or nil for a missing one.
	GetBlobParts(ctx context.Context, parts []BlobPart) ([][]byte, error)
}
