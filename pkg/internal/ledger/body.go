package ledger

import (
	"encoding/binary"
	"fmt"
)

type body = [NumFields]Text

// PackBody encodes each present field of b as its number plus one, followed by the salt and the value, each prefixed with a varint
// length. A zero byte ends the list, so an erased body can be padded to its original size.
func PackBody(b *body) []byte {
	packed := make([]byte, 0, 256)
	for f, text := range b {
		if text.Salt == "" {
			continue
		}
		packed = append(packed, byte(f+1))
		for _, part := range [...]string{text.Salt, text.Value} {
			packed = append(binary.AppendUvarint(packed, uint64(len(part))), part...)
		}
	}
	return packed
}

var errMalformedBody = fmt.Errorf("%w: cannot decode its body", ErrMalformed)

// UnpackBody is the inverse of PackBody.
func UnpackBody(packed []byte) (b body, err error) {
	for len(packed) > 0 && packed[0] != 0 {
		f := Field(packed[0] - 1)
		if f >= NumFields {
			return b, errMalformedBody
		}
		packed = packed[1:]
		for _, part := range [...]*string{&b[f].Salt, &b[f].Value} {
			size, n := binary.Uvarint(packed)
			if n <= 0 || size > uint64(len(packed)-n) {
				return b, errMalformedBody
			}
			*part, packed = string(packed[n:n+int(size)]), packed[n+int(size):]
		}
	}
	return b, nil
}
