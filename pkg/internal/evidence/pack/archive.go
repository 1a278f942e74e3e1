package pack

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
)

// Archive is a complete pack in memory.
type Archive struct {
	File   []byte
	SHA256 string
	Report Report
}

// Build is like Write, and returns the pack in memory.
func Build(ctx context.Context, c Contents) (*Archive, error) {
	var file bytes.Buffer
	var report Report
	err := fairshare.Run(ctx, func() (err error) {
		report, err = Write(ctx, &file, c)
		return err
	})
	return &Archive{File: file.Bytes(), SHA256: fmt.Sprintf("%x", sha256.Sum256(file.Bytes())), Report: report}, err
}

// Cache caches the pack that is being downloaded in pages, so that it is built once. The zero value is empty.
type Cache struct{ archive atomic.Pointer[Archive] }

// cacheTTL is how long a pack stays cached after a page request. It is short because the pack contains text that may be erased meanwhile.
const cacheTTL = time.Minute

// Put replaces the cached pack with archive.
func (l *Cache) Put(archive *Archive) {
	cached := new(*archive)
	l.archive.Store(cached)
	time.AfterFunc(cacheTTL, func() { l.archive.CompareAndSwap(cached, nil) })
}

// Find returns the cached pack if its SHA-256 is digest, and otherwise nil.
func (l *Cache) Find(digest string) *Archive {
	if archive := l.archive.Load(); archive != nil && archive.SHA256 == digest {
		return archive
	}
	return nil
}

// Remove removes archive from the cache, if it is the cached pack.
func (l *Cache) Remove(archive *Archive) { l.archive.CompareAndSwap(archive, nil) }
