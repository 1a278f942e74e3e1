package vector

import (
	"encoding/binary"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/simd"
)

// ErrMismatch reports vectors of different sizes under one model's name.
var ErrMismatch = errors.New("the stored vectors do not have the embedding model's dimension (run memanto-mcp reindex)")

// Unknown is the similarity of an item that has no vector. It is below every real one.
const Unknown = -100

const (
	blockRows          = 512 // a table grows by blocks, so it is never copied
	minBlocksPerWorker = 16  // a smaller partition does not justify a goroutine
)

type block struct {
	quantized []int8
	scales    []float32
	items     []int32
}

// Table holds the vectors of numbered items. The zero value is empty.
type Table struct {
	width, rows int
	blocks      []block
}

// EstimateBytes returns the approximate memory size of the table.
func (t *Table) EstimateBytes() int { return t.rows * (t.width + 8) }

// Add appends what Space.Encode returned for an item.
func (t *Table) Add(item int, data []byte) error {
	if len(data) < widthBytes {
		return ErrMismatch
	}
	width, data := int(binary.LittleEndian.Uint16(data)), data[widthBytes:]
	if width == 0 || t.rows > 0 && width != t.width || len(data)%(scaleBytes+width) != 0 {
		return ErrMismatch
	}
	// One item's rows stay in one block, so that no two goroutines write its similarity.
	if n := len(t.blocks); n == 0 {
		t.width, t.blocks = width, []block{{}}
	} else if rows := len(data) / (scaleBytes + width); len(t.blocks[n-1].items)+rows > blockRows {
		t.blocks = append(t.blocks, block{quantized: make([]int8, 0, blockRows*width)})
	}
	for b := &t.blocks[len(t.blocks)-1]; len(data) > 0; data = data[scaleBytes+width:] {
		b.scales = append(b.scales, math.Float32frombits(binary.LittleEndian.Uint32(data)))
		b.quantized = append(b.quantized, unsafe.Slice((*int8)(unsafe.Pointer(&data[scaleBytes])), width)...)
		b.items = append(b.items, int32(item))
		t.rows++
	}
	return nil
}

// Renumber replaces each item number with change(item). A negative result deletes the item and zeroes its rows.
func (t *Table) Renumber(change func(item int) int) {
	for n := range t.blocks {
		b, keptCount := &t.blocks[n], 0
		for row, old := range b.items {
			item := change(int(old))
			if item < 0 {
				continue
			}
			if keptCount < row {
				copy(b.quantized[keptCount*t.width:], b.quantized[row*t.width:][:t.width])
			}
			b.items[keptCount], b.scales[keptCount] = int32(item), b.scales[row]
			keptCount++
		}
		t.rows -= len(b.items) - keptCount
		clear(b.quantized[keptCount*t.width:])
		b.quantized, b.scales, b.items = b.quantized[:keptCount*t.width], b.scales[:keptCount], b.items[:keptCount]
	}
	t.blocks = slices.DeleteFunc(t.blocks, func(b block) bool { return len(b.items) == 0 })
}

// MoveFrom moves the rows of other to the end of t. The items of other must not be in t.
func (t *Table) MoveFrom(other *Table) error {
	if other.rows == 0 {
		return nil
	}
	if t.rows > 0 && t.width != other.width {
		return ErrMismatch
	}
	for _, b := range other.blocks {
		n := len(t.blocks)
		if n == 0 || len(t.blocks[n-1].items)+len(b.items) > blockRows {
			t.blocks = append(t.blocks, b)
			continue
		}
		last := &t.blocks[n-1]
		last.quantized = append(last.quantized, b.quantized...)
		last.scales = append(last.scales, b.scales...)
		last.items = append(last.items, b.items...)
	}
	t.width = other.width
	t.rows += other.rows
	*other = Table{}
	return nil
}

// Compare raises out[item] to the similarity of the item's closest passage:
// about 0 for an unrelated text and 1 for the query's own.
func (t *Table) Compare(p *QueryVector, out []float32) error {
	if t.rows > 0 && t.width != len(p.quantized) {
		return ErrMismatch
	}
	workerCount := max(1, min(runtime.GOMAXPROCS(0), len(t.blocks)/minBlocksPerWorker))
	comparePartition := func(i int) {
		compareBlocks(t.blocks[i*len(t.blocks)/workerCount:(i+1)*len(t.blocks)/workerCount], p, out)
	}
	var workers sync.WaitGroup
	for i := 1; i < workerCount; i++ {
		workers.Go(func() { comparePartition(i) })
	}
	comparePartition(0)
	workers.Wait()
	return nil
}

func compareBlocks(blocks []block, p *QueryVector, out []float32) {
	var dots []int32
	for _, b := range blocks {
		if len(dots) < len(b.items) {
			dots = make([]int32, len(b.items))
		}
		simd.Dots(dots[:len(b.items)], p.quantized, b.quantized)
		for row, item := range b.items {
			if similarity := float32(dots[row])*b.scales[row]*p.scale - p.offset; similarity > out[item] {
				out[item] = similarity
			}
		}
	}
}
