package dynamo

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

const (
	// parallelRanges bounds both the requests in flight and the pages held by a long read.
	parallelRanges = 8
	// gapRereads is how many times a missing entry is read again before the gap counts as permanent.
	gapRereads = 4
)

func (s *Store) recordRange(partition string, from, to uint64) dynamodb.QueryInput {
	return dynamodb.QueryInput{
		TableName:                 s.records,
		KeyConditionExpression:    aws.String("pk = :p AND sk BETWEEN :from AND :to"),
		ExpressionAttributeValues: item{":p": stringValue(partition), ":from": sortKey(from), ":to": sortKey(to)},
	}
}

func (s *Store) auditRange(agent string, from, to uint64) dynamodb.QueryInput {
	return dynamodb.QueryInput{
		TableName:                 s.audit,
		KeyConditionExpression:    aws.String("agent_id = :p AND seq BETWEEN :from AND :to"),
		ExpressionAttributeValues: item{":p": stringValue(agent), ":from": numberValue(from), ":to": numberValue(to)},
	}
}

// reader reads one ledger from one of the two tables.
type reader struct {
	store  *Store
	span   func(from, to uint64) dynamodb.QueryInput
	decode func(item) (*ledger.Entry, error)
}

func (s *Store) recordReader(agent string) reader {
	return reader{s, func(from, to uint64) dynamodb.QueryInput { return s.recordRange(agent, from, to) }, decodeRecord}
}

// Read implements ledger.Store. Up to a megabyte of new entries costs one request.
func (s *Store) Read(ctx context.Context, agent string, after uint64, limit int) iter.Seq2[*ledger.Entry, error] {
	return s.recordReader(agent).entries(ctx, after, limit)
}

// ReadAudit implements ledger.AuditTrail.
func (s *Store) ReadAudit(ctx context.Context, agent string, after uint64) iter.Seq2[*ledger.Entry, error] {
	span := func(from, to uint64) dynamodb.QueryInput { return s.auditRange(agent, from, to) }
	return reader{s, span, decodeAudit}.entries(ctx, after, 0)
}

// Head implements ledger.Store.
func (s *Store) Head(ctx context.Context, agent string) (*ledger.Entry, error) {
	it, err := s.recordReader(agent).last(ctx)
	if it == nil {
		return nil, err
	}
	return decodeRecord(it)
}

func (r reader) last(ctx context.Context) (item, error) {
	in := r.span(1, maxSeq)
	in.ScanIndexForward = aws.Bool(false)
	return r.store.queryFirst(ctx, in)
}

var errGap = fmt.Errorf("%w: a write is still in flight", ledger.ErrUnavailable)

// entries decodes items in order.
// A Query is only read-committed, so it can see a later item of a transaction without an earlier one: at a gap, it reads again.
func (r reader) entries(ctx context.Context, after uint64, limit int) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		if after >= maxSeq {
			return
		}
		next, remaining := after+1, limit
		rereads := 0
		err := retryPolicy.On(ctx, errGap, func() error {
			for it, err := range r.items(ctx, next, remaining) {
				if err != nil {
					return err
				}
				if seqOf(it) != next && rereads < gapRereads {
					rereads++
					return errGap
				}
				e, err := r.decode(it)
				if err != nil || !yield(e, nil) || remaining == 1 {
					return err
				}
				next, remaining = seqOf(it)+1, max(remaining-1, 0)
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// items yields the items with a seq of at least from.
// If an unlimited read exceeds one page, the rest is fetched in parallel as ranges of about a page each.
func (r reader) items(ctx context.Context, from uint64, limit int) iter.Seq2[item, error] {
	if limit > 0 {
		return r.store.queryItems(ctx, r.span(from, maxSeq), limit)
	}
	return func(yield func(item, error) bool) {
		emit := func(p page) bool {
			for _, it := range p.items {
				if !yield(it, nil) {
					return false
				}
			}
			if p.err != nil {
				yield(nil, p.err)
			}
			return p.err == nil
		}
		out, err := r.store.query(ctx, r.span(from, maxSeq))
		if err != nil {
			yield(nil, err)
			return
		}
		if !emit(page{items: out.Items}) || len(out.LastEvaluatedKey) == 0 {
			return
		}
		head, err := r.last(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// A range a little under a page seldom needs a second request.
		width := uint64(len(out.Items))*9/10 + 1
		var pending []<-chan page
		for next, end := seqOf(out.LastEvaluatedKey)+1, seqOf(head); next <= end || len(pending) > 0; pending = pending[1:] {
			for ; next <= end && len(pending) < parallelRanges; next += width {
				pending = append(pending, r.fetch(ctx, next, min(next+width-1, end)))
			}
			p := <-pending[0]
			if !emit(p) {
				return
			}
			if len(p.items) == 0 && len(pending) == parallelRanges {
				width *= 2 // a stray item far past the end must not cost a request per empty range
			}
		}
	}
}

type page struct {
	items []item
	err   error
}

func (r reader) fetch(ctx context.Context, from, to uint64) <-chan page {
	done := make(chan page, 1)
	go func() {
		var p page
		for it, err := range r.store.queryItems(ctx, r.span(from, to), 0) {
			if p.err = err; err == nil {
				p.items = append(p.items, it)
			}
		}
		done <- p
	}()
	return done
}

// prefixRange selects the items of a partition whose sort keys start with prefix.
func (s *Store) prefixRange(partition, prefix string) dynamodb.QueryInput {
	in := dynamodb.QueryInput{
		TableName:                 s.records,
		KeyConditionExpression:    aws.String("pk = :p"),
		ExpressionAttributeValues: item{":p": stringValue(partition)},
	}
	if prefix != "" {
		in.KeyConditionExpression = aws.String("pk = :p AND begins_with(sk, :prefix)")
		in.ExpressionAttributeValues[":prefix"] = stringValue(prefix)
	}
	return in
}

// List implements ledger.Store.
func (s *Store) List(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	if prefix == "" {
		after = max(after, ledger.AfterAdmins)
	}
	in := s.prefixRange(directoryPartition, prefix)
	// DynamoDB rejects a start key outside the range that the condition selects.
	if after != "" && strings.HasPrefix(after, prefix) {
		in.ExclusiveStartKey = item{"pk": stringValue(directoryPartition), "sk": stringValue(after)}
	} else if after > prefix {
		return nil, nil
	}
	var names []string
	for it, err := range s.queryItems(ctx, in, limit) {
		if err != nil {
			return nil, err
		}
		names = append(names, stringAttribute(it, "sk"))
	}
	return names, nil
}
