package awstest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The table names that a Meter serves.
const (
	meterRecords = "records"
	meterAudit   = "audit"
	// MeterToken is the value of every secret.
	MeterToken = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
)

const callerIdentity = `<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>arn:aws:iam::` + Account +
	`:user/bench</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>`

// Usage is the cost of some requests, by DynamoDB's published rules for strongly consistent reads.
type Usage struct{ Requests, ReadUnits, WriteUnits int }

// Plus adds two usages.
func (u Usage) Plus(more Usage) Usage {
	return Usage{u.Requests + more.Requests, u.ReadUnits + more.ReadUnits, u.WriteUnits + more.WriteUnits}
}

// Meter is a fake DynamoDB that counts requests and capacity units, for benchmarks whose tables are too large for moto. It
// evaluates no condition and stores no audit row, so it supports one writer at a time and must not be used to test correctness.
type Meter struct {
	server *httptest.Server

	mu         sync.Mutex
	partitions map[string][]storedItem
	hidden     string
	usage      Usage
	// partitionWriteUnits contains the write units of each partition of the records table.
	partitionWriteUnits map[string]int
}

type storedItem struct {
	sortKey string
	encoded jsontext.Value
	bytes   int
}

// NewMeter starts with empty tables.
func NewMeter() *Meter {
	m := &Meter{partitions: map[string][]storedItem{}, partitionWriteUnits: map[string]int{}}
	m.server = httptest.NewServer(http.HandlerFunc(m.serve))
	return m
}

// Close stops the server.
func (m *Meter) Close() { m.server.Close() }

// Environ points a child process at the tables.
func (m *Meter) Environ() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + m.server.URL, "AWS_REGION=" + Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + Tester, "AWS_SECRET_ACCESS_KEY=testing",
		"MEMANTO_TABLE=" + meterRecords, "MEMANTO_AUDIT_TABLE=" + meterAudit,
	}
}

// TakeUsage returns the usage since its previous call.
func (m *Meter) TakeUsage() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	usage := m.usage
	m.usage = Usage{}
	clear(m.partitionWriteUnits)
	return usage
}

// MaxPartitionWriteUnits returns the highest write usage of one partition since TakeUsage. A partition supports 1,000 units a
// second.
func (m *Meter) MaxPartitionWriteUnits() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Max(slices.AppendSeq([]int{0}, maps.Values(m.partitionWriteUnits)))
}

// Config points a client at the tables, whose names it also returns.
func (m *Meter) Config() (cfg aws.Config, records, audit string) {
	cfg = aws.Config{Region: Region, BaseEndpoint: &m.server.URL, Credentials: credentials.NewStaticCredentialsProvider(Tester, "testing", "")}
	return cfg, meterRecords, meterAudit
}

func (m *Meter) charge(partition string, units int) {
	m.usage.WriteUnits += units
	if partition != "" {
		m.partitionWriteUnits[partition] += units
	}
}

// HidePartitions makes the partitions with the given prefix appear empty. "" hides none.
func (m *Meter) HidePartitions(prefix string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hidden = prefix
}

type attribute struct {
	S, N string `json:",omitzero"`
	B    []byte `json:",omitzero"`
}

type itemKey struct {
	Partition attribute `json:"pk"`
	Sort      attribute `json:"sk"`
}

// request has the members of every operation that the store uses.
type request struct {
	TableName                 string
	Item                      jsontext.Value
	Key                       itemKey
	ExclusiveStartKey         *itemKey
	ExpressionAttributeValues map[string]attribute
	ScanIndexForward          *bool
	Limit                     int
	RequestItems              map[string]keys
	TransactItems             []struct{ Put, Delete *request }
}

type keys struct{ Keys []itemKey }

type response struct {
	UnprocessedKeys  map[string]keys             `json:",omitzero"`
	Items            []jsontext.Value            `json:",omitzero"`
	LastEvaluatedKey jsontext.Value              `json:",omitzero"`
	Responses        map[string][]jsontext.Value `json:",omitzero"`
	SecretString     string                      `json:",omitzero"`
}

func (m *Meter) serve(w http.ResponseWriter, r *http.Request) {
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if operation == "" { // the command asks STS who it is
		_, _ = io.WriteString(w, callerIdentity)
		return
	}
	var in request
	var out response
	err := json.UnmarshalRead(r.Body, &in)
	if err == nil {
		out, err = m.handleOperation(operation, &in)
	}
	if err != nil {
		http.Error(w, fmt.Sprintf(`{"__type":"ValidationException","message":%q}`, err), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	_ = json.MarshalWrite(w, out)
}

func (m *Meter) handleOperation(operation string, in *request) (out response, err error) {
	if operation == "GetSecretValue" {
		return response{SecretString: MeterToken}, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Requests++
	switch operation {
	case "Query":
		return m.query(in)
	case "BatchGetItem":
		out = m.batchGet(in.RequestItems[meterRecords].Keys)
	case "PutItem":
		err = m.put(in, 1)
	case "DeleteItem":
		m.remove(in.Key, 1)
	case "TransactWriteItems":
		err = m.transact(in)
	default:
		err = errors.New("the meter does not play " + operation)
	}
	return out, err
}

const pageBytes = 1 << 20

func readUnits(bytes int) int  { return max(1, (bytes+4095)/4096) }
func writeUnits(bytes int) int { return max(1, (bytes+1023)/1024) }

func findItemIndex(items []storedItem, sortKey string) (int, bool) {
	return slices.BinarySearchFunc(items, sortKey, func(it storedItem, key string) int { return strings.Compare(it.sortKey, key) })
}

func (m *Meter) visible(partition string) []storedItem {
	if m.hidden != "" && strings.HasPrefix(partition, m.hidden) {
		return nil
	}
	return m.partitions[partition]
}

// batchGet returns at most one megabyte of each partition, and reports the other keys as unprocessed.
func (m *Meter) batchGet(requested []itemKey) response {
	var found []jsontext.Value
	var unprocessed []itemKey
	given := map[string]int{}
	for _, key := range requested {
		var it storedItem
		items := m.visible(key.Partition.S)
		if index, ok := findItemIndex(items, key.Sort.S); ok {
			it = items[index]
		}
		if given[key.Partition.S] += it.bytes; given[key.Partition.S] > pageBytes {
			unprocessed = append(unprocessed, key)
			continue
		}
		m.usage.ReadUnits += readUnits(it.bytes)
		if it.encoded != nil {
			found = append(found, it.encoded)
		}
	}
	return response{Responses: map[string][]jsontext.Value{meterRecords: found}, UnprocessedKeys: map[string]keys{meterRecords: {unprocessed}}}
}

// query recognizes the store's key conditions by the names of their values.
func (m *Meter) query(in *request) (out response, err error) {
	if in.TableName != meterRecords {
		return out, errors.New("the meter keeps no audit rows")
	}
	values := in.ExpressionAttributeValues
	partition, prefix := values[":p"].S, values[":prefix"].S
	from := cmp.Or(values[":from"].S, values[":name"].S, prefix)
	to := cmp.Or(values[":to"].S, values[":name"].S, prefix+"\xff")
	if in.ExclusiveStartKey != nil {
		from = in.ExclusiveStartKey.Sort.S + "\x00"
	}
	items := m.visible(partition)
	start, _ := findItemIndex(items, from)
	end, _ := findItemIndex(items, to+"\x00")
	inOrder := slices.All(items[start:max(start, end)])
	if in.ScanIndexForward != nil && !*in.ScanIndexForward {
		inOrder = slices.Backward(items[start:max(start, end)])
	}
	bytes := 0
	for _, it := range inOrder {
		out.Items = append(out.Items, it.encoded)
		bytes += it.bytes
		if len(out.Items) == in.Limit || bytes >= pageBytes {
			out.LastEvaluatedKey = fmt.Appendf(nil, `{"pk":{"S":%q},"sk":{"S":%q}}`, partition, it.sortKey)
			break
		}
	}
	m.usage.ReadUnits += readUnits(bytes)
	return out, nil
}

// put and remove multiply their write units by multiplier.
func (m *Meter) put(in *request, multiplier int) error {
	var attributes map[string]attribute
	if err := json.Unmarshal(in.Item, &attributes); err != nil {
		return err
	}
	it := storedItem{sortKey: attributes["sk"].S, encoded: in.Item}
	for name, value := range attributes {
		it.bytes += len(name) + len(value.S) + len(value.N) + len(value.B)
	}
	charged := it.bytes
	if in.TableName == meterRecords {
		partition := attributes["pk"].S
		items := m.partitions[partition]
		index, found := findItemIndex(items, it.sortKey)
		if found {
			charged = max(charged, items[index].bytes)
			items[index] = it
		} else {
			m.partitions[partition] = slices.Insert(items, index, it)
		}
	}
	m.charge(attributes["pk"].S, multiplier*writeUnits(charged))
	return nil
}

func (m *Meter) remove(key itemKey, multiplier int) {
	items := m.partitions[key.Partition.S]
	bytes := 0
	if index, found := findItemIndex(items, key.Sort.S); found {
		bytes = items[index].bytes
		m.partitions[key.Partition.S] = slices.Delete(items, index, index+1)
	}
	m.charge(key.Partition.S, multiplier*writeUnits(bytes))
}

func (m *Meter) transact(in *request) error {
	const twice = 2
	for _, action := range in.TransactItems {
		switch {
		case action.Put != nil:
			if err := m.put(action.Put, twice); err != nil {
				return err
			}
		case action.Delete != nil:
			m.remove(action.Delete.Key, twice)
		default: // a check of an item of under a kilobyte
			m.usage.WriteUnits += twice
		}
	}
	return nil
}
