package bert

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

const (
	floatBytes     = 4
	maxHeaderBytes = 16 << 20
)

// weights is an open safetensors file.
type weights struct {
	file    *os.File
	tensors map[string]tensor
}

type tensor struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

func readWeights(file *os.File) (*weights, error) {
	corruptErr := errors.New("model.safetensors is corrupt or truncated")
	var size uint64
	if binary.Read(file, binary.LittleEndian, &size) != nil || size > maxHeaderBytes {
		return nil, corruptErr
	}
	header := make([]byte, size)
	var listed map[string]tensor
	if _, err := file.ReadAt(header, 8); err != nil || json.Unmarshal(header, &listed) != nil {
		return nil, corruptErr
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	w := &weights{file: file, tensors: make(map[string]tensor, len(listed))}
	for name, t := range listed {
		t.Offsets[0] += 8 + int64(size)
		t.Offsets[1] += 8 + int64(size)
		if t.Offsets[0] < 0 || t.Offsets[0] > t.Offsets[1] || t.Offsets[1] > info.Size() {
			return nil, corruptErr
		}
		w.tensors[strings.TrimPrefix(strings.TrimPrefix(name, "bert."), "roberta.")] = t
	}
	return w, nil
}

func (t tensor) count() int { return int(t.Offsets[1]-t.Offsets[0]) / floatBytes }

// readAt reads values directly from offset in the file, which is little-endian like every supported processor.
func (w *weights) readAt(values []float32, offset int64) error {
	_, err := w.file.ReadAt(bytesOf(values), offset)
	return err
}
