package bert

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	json "github.com/go-json-experiment/json/v1"
)

// PackedFile contains a whole model in its runtime layout, so that a process can map it and start immediately. The number is the
// layout version.
const PackedFile = "model-1.packed"

// The file is the size of its header as a uint64, the header in JSON, and then
// the sections, each at a multiple of alignment. It is little-endian, like every supported processor.
const (
	alignment = 64
	sizeBytes = 8
)

var errCorrupt = errors.New(PackedFile + " is corrupt or truncated")

type packedModel struct {
	Config        config              `json:"config"`
	Tokenizer     tokenizerKind       `json:"tokenizer"`
	SectionRanges map[string][2]int64 `json:"sections"`
	// Checksum covers the tokenizer's sections, whose values are used as offsets.
	Checksum uint32 `json:"checksum"`

	sections map[string][]byte
	unmap    func() error
}

func padding(size int64) int64 { return -size & (alignment - 1) }

func (p *packedModel) names() []string { return slices.Sorted(maps.Keys(p.sections)) }

func (p *packedModel) checksum() (sum uint32) {
	for _, name := range p.names() {
		if strings.HasPrefix(name, tokenizerPrefix) {
			sum = crc32.Update(sum, crc32.IEEETable, p.sections[name])
		}
	}
	return sum
}

// write atomically creates PackedFile in dir.
func (p *packedModel) write(dir string) error {
	p.SectionRanges, p.Checksum = map[string][2]int64{}, p.checksum()
	var pos int64
	for _, name := range p.names() {
		end := pos + int64(len(p.sections[name]))
		p.SectionRanges[name] = [2]int64{pos, end}
		pos = end + padding(end)
	}
	header, err := json.Marshal(p)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "packing-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	out := bufio.NewWriter(file)
	put := func(data []byte) { // Flush returns any write error
		_, _ = out.Write(data)
		_, _ = out.Write(make([]byte, padding(int64(len(data)))))
	}
	put(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...))
	for _, name := range p.names() {
		put(p.sections[name])
	}
	if err := errors.Join(out.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, PackedFile))
}

func openPacked(dir string) (*packedModel, error) {
	data, unmap, err := mapFile(filepath.Join(dir, PackedFile))
	if err != nil {
		return nil, err
	}
	p := &packedModel{sections: map[string][]byte{}, unmap: unmap}
	if !p.read(data) {
		return nil, errors.Join(errCorrupt, unmap())
	}
	return p, nil
}

func (p *packedModel) read(data []byte) bool {
	if len(data) < sizeBytes || binary.LittleEndian.Uint64(data) > uint64(len(data)-sizeBytes) {
		return false
	}
	start := sizeBytes + int64(binary.LittleEndian.Uint64(data))
	if json.Unmarshal(data[sizeBytes:start], p) != nil || !p.Config.isSupported() {
		return false
	}
	start += padding(start)
	for name, byteRange := range p.SectionRanges {
		if byteRange[0] < 0 || byteRange[0] > byteRange[1] || byteRange[0]%alignment != 0 || byteRange[1] > int64(len(data))-start {
			return false
		}
		p.sections[name] = data[start+byteRange[0] : start+byteRange[1]]
	}
	return p.Checksum == p.checksum()
}

type number interface {
	int8 | int32 | uint32 | float32
}

func bytesOf[T number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

func valuesOf[T number](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}
