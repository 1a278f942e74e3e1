package dynamo

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// A small blob is replaced in one transaction. Deleting a large one would cost its size in write units, so it is encrypted with a key
// that only part 0 stores. Replacing that one item makes the whole blob unreadable.
const (
	smallFileParts = 40
	smallFileBytes = 400_000
	// filePartitions is the number of partitions for a blob's parts.
	// One partition allows 1,000 write units a second and returns 1 MB a request.
	filePartitions = 16
)

func partAddress(file string, number int) itemKey {
	switch number {
	case ledger.FencingTokenPart:
		return itemKey{blobPrefix + file, "claim"}
	case 0:
		return itemKey{blobPrefix + file, formatSeq(0)}
	}
	return itemKey{blobPrefix + file + "#" + strconv.Itoa(number%filePartitions), formatSeq(uint64(number))}
}

func binaryValue(data []byte) types.AttributeValue {
	return &types.AttributeValueMemberB{Value: append([]byte{}, data...)}
}

// bytesOf returns a binary attribute, or nil.
func bytesOf(it item, name string) []byte {
	if value, ok := it[name].(*types.AttributeValueMemberB); ok {
		return value.Value
	}
	return nil
}

func partItem(file string, number int, attribute string, data []byte) item {
	it := partAddress(file, number).key()
	it[attribute] = binaryValue(data)
	return it
}

func (s *Store) put(ctx context.Context, it item) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if _, err := s.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: s.records, Item: it}); err != nil {
		return fmt.Errorf("writing a blob to table %s: %w", *s.records, err)
	}
	return nil
}

func (s *Store) delete(ctx context.Context, at itemKey) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if _, err := s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: s.records, Key: at.key()}); err != nil {
		return fmt.Errorf("removing a blob from table %s: %w", *s.records, err)
	}
	return nil
}

// AcquireFencingToken implements ledger.BlobStore.
func (s *Store) AcquireFencingToken(ctx context.Context, file string) (string, error) {
	token := rand.Text()
	return token, s.put(ctx, partItem(file, ledger.FencingTokenPart, "data", []byte(token)))
}

// PutBlob implements ledger.BlobStore. Anything that it writes outside the transaction that checks token is encrypted.
func (s *Store) PutBlob(ctx context.Context, file, token string, parts [][]byte) error {
	old, err := s.firstPart(ctx, file)
	if err != nil {
		return err
	}
	oldParts, _ := strconv.Atoi(stringAttribute(old, "parts"))
	wasLarge := old["large"] != nil

	first := partAddress(file, 0).key()
	first["parts"] = numberValue(uint64(len(parts)))
	var actions []types.TransactWriteItem
	switch {
	case len(parts) == 0 && wasLarge: // the next write of the blob overwrites the remaining parts
		first["parts"], first["large"] = old["parts"], &types.AttributeValueMemberBOOL{Value: true}
	case isLarge(parts):
		key, err := s.putEncrypted(ctx, file, parts)
		if err != nil {
			return err
		}
		first["large"] = binaryValue(key)
	default:
		for n := 1; n < len(parts); n++ {
			actions = append(actions, types.TransactWriteItem{Put: &types.Put{TableName: s.records, Item: partItem(file, n, "data", parts[n])}})
		}
	}
	if len(parts) > 0 {
		first["data"] = binaryValue(parts[0])
	}
	for n := max(len(parts), 1); n < oldParts && !wasLarge; n++ {
		actions = append(actions, types.TransactWriteItem{Delete: &types.Delete{TableName: s.records, Key: partAddress(file, n).key()}})
	}
	if err := s.commitFile(ctx, file, token, first, actions); err != nil {
		return err
	}
	for n := len(parts); n > 0 && n < oldParts && wasLarge && err == nil; n++ {
		err = s.delete(ctx, partAddress(file, n))
	}
	return err
}

func isLarge(parts [][]byte) bool {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	return len(parts) > smallFileParts || size > smallFileBytes
}

// firstPart returns part 0 of file, or nil. It deletes any other part in the same partition, where release 0.2.0 stored them.
func (s *Store) firstPart(ctx context.Context, file string) (first item, err error) {
	for it, err := range s.queryItems(ctx, s.recordRange(blobPrefix+file, 0, maxSeq), 0) {
		if err == nil && seqOf(it) > 0 {
			err = s.delete(ctx, addressOf(it))
		} else {
			first = it
		}
		if err != nil {
			return nil, err
		}
	}
	return first, nil
}

// putEncrypted stores all parts but the first, and returns their key.
func (s *Store) putEncrypted(ctx context.Context, file string, parts [][]byte) (key []byte, err error) {
	key = make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(parallelRanges)
	for n := 1; n < len(parts); n++ {
		workers.Go(func() error {
			return s.put(ctx, partItem(file, n, "encrypted", newCipher(key).Seal(nil, nil, parts[n], nil)))
		})
	}
	return key, workers.Wait()
}

// newCipher returns AES-GCM for key, or nil if key is invalid.
func newCipher(key []byte) cipher.AEAD {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil
	}
	aead, _ := cipher.NewGCMWithRandomNonce(block) // cannot fail with AES
	return aead
}

func (s *Store) commitFile(ctx context.Context, file, token string, first item, actions []types.TransactWriteItem) error {
	check := &types.ConditionCheck{
		TableName:                 s.records,
		Key:                       partAddress(file, ledger.FencingTokenPart).key(),
		ConditionExpression:       aws.String("#data = :claim"),
		ExpressionAttributeNames:  map[string]string{"#data": "data"},
		ExpressionAttributeValues: item{":claim": binaryValue([]byte(token))},
	}
	put := &types.Put{TableName: s.records, Item: first}
	result, err := s.transact(ctx, append(actions, types.TransactWriteItem{Put: put}, types.TransactWriteItem{ConditionCheck: check}))
	switch {
	case err == nil:
		return nil
	case result.failedConditions != nil:
		return ledger.ErrConflict
	}
	return fmt.Errorf("committing a blob to table %s: %w", *s.records, err)
}

// GetBlobParts implements ledger.BlobStore.
func (s *Store) GetBlobParts(ctx context.Context, parts []ledger.BlobPart) ([][]byte, error) {
	addresses := make([]itemKey, len(parts))
	for i, part := range parts {
		addresses[i] = partAddress(part.File, part.Number)
	}
	found, err := s.getAll(ctx, addresses)
	if err != nil {
		return nil, err
	}
	var withKeys []itemKey
	for i, part := range parts {
		if found[addresses[i]]["encrypted"] != nil {
			withKeys = append(withKeys, partAddress(part.File, 0))
		}
	}
	firsts, err := s.getAll(ctx, slices.Compact(withKeys))
	if err != nil {
		return nil, err
	}
	data := make([][]byte, len(parts))
	for i, part := range parts {
		data[i] = bytesOf(found[addresses[i]], "data")
		aead := newCipher(bytesOf(firsts[partAddress(part.File, 0)], "large"))
		if encrypted := bytesOf(found[addresses[i]], "encrypted"); aead != nil && encrypted != nil {
			data[i], _ = aead.Open(nil, nil, encrypted, nil) // a part of another version of the blob counts as missing
		}
	}
	return data, nil
}
