package dynamo

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

type item = map[string]types.AttributeValue

// The stack's IAM policies name these partitions.
const (
	directoryPartition = "#agents"
	metadataPartition  = "#notes"
	vectorsPrefix      = "#vectors#"
	changedPrefix      = "#changed#"
	endsPrefix         = "#ends#"
	blobPrefix         = "#kept#"
)

const (
	maxSeq     = 999_999_999_999
	saltLength = 32
)

func stringValue(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func numberValue(n uint64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatUint(n, 10)}
}

// formatSeq formats seq with leading zeros, so that text order equals numeric order.
func formatSeq(seq uint64) string { return fmt.Sprintf("%012d", seq) }

func sortKey(seq uint64) types.AttributeValue { return stringValue(formatSeq(seq)) }

func recordKey(partition string, seq uint64) item {
	return item{"pk": stringValue(partition), "sk": sortKey(seq)}
}

func auditKey(agent string, seq uint64) item {
	return item{"agent_id": stringValue(agent), "seq": numberValue(seq)}
}

// stringAttribute returns a string or number attribute, or "".
func stringAttribute(it item, name string) string {
	switch v := it[name].(type) {
	case *types.AttributeValueMemberS:
		return v.Value
	case *types.AttributeValueMemberN:
		return v.Value
	}
	return ""
}

// seqOf returns the seq in the key of an item of either table.
func seqOf(it item) uint64 {
	key := stringAttribute(it, "sk")
	if key == "" {
		key = stringAttribute(it, "seq")
	}
	seq, _ := strconv.ParseUint(key, 10, 64)
	return seq
}

// recordItem keeps the header as one string, and each salt in front of its value, because decoding cost grows with the number of
// attributes.
func recordItem(e *ledger.Entry) item {
	it := recordKey(e.Agent, e.Seq)
	it["header"], it["hash"] = stringValue(e.Encoded), stringValue(e.Hash)
	for f := range e.Present().All() {
		it[f.String()] = stringValue(e.Body[f].Salt + e.Body[f].Value)
	}
	if e.IsTombstone() {
		it["unswept"] = &types.AttributeValueMemberBOOL{Value: true}
	}
	if e.Restored {
		it["restored"] = &types.AttributeValueMemberBOOL{Value: true}
	}
	return it
}

// MarksRestored implements ledger.RestoreMarker.
func (s *Store) MarksRestored() {}

func decodeRecord(it item) (*ledger.Entry, error) {
	e, err := ledger.Decode(stringAttribute(it, "header"), stringAttribute(it, "hash"))
	if err != nil {
		return nil, fmt.Errorf("record %d of %s: %w", seqOf(it), stringAttribute(it, "pk"), err)
	}
	for f := range ledger.NumFields {
		salted := stringAttribute(it, f.String())
		cut := min(saltLength, len(salted))
		e.Body[f] = ledger.Text{Salt: salted[:cut], Value: salted[cut:]}
	}
	_, e.PurgePending = it["unswept"]
	_, e.Restored = it["restored"]
	return e, nil
}

func auditItem(e *ledger.Entry) item {
	it := item{"hash": stringValue(e.Hash)}
	for name, value := range e.Attributes() {
		it[name] = stringValue(value)
	}
	it["seq"] = numberValue(e.Seq)
	return it
}

// decodeAudit re-encodes every attribute, so one that was added or changed breaks the hash.
func decodeAudit(it item) (*ledger.Entry, error) {
	var encoded strings.Builder
	for _, name := range slices.Sorted(maps.Keys(it)) {
		if name != "hash" {
			encoded.WriteString(name + "=" + stringAttribute(it, name) + "\n")
		}
	}
	e, err := ledger.Decode(encoded.String(), stringAttribute(it, "hash"))
	if err != nil {
		return nil, fmt.Errorf("audit row %d of %s: %w", seqOf(it), stringAttribute(it, "agent_id"), err)
	}
	return e, nil
}
