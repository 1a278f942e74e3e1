package dynamo

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// ScanLedgers implements ledger.LedgerScanner.
// It scans the audit table, so it finds a ledger even if its records and directory item were removed.
func (s *Store) ScanLedgers(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		found := map[string]bool{}
		for name, err := range ledger.Names(ctx, s, "") {
			if err != nil {
				yield("", err)
				return
			}
			found[name] = true
		}
		scan := &dynamodb.ScanInput{TableName: s.audit, ProjectionExpression: aws.String("agent_id"), ConsistentRead: aws.Bool(true)}
		for pages := dynamodb.NewScanPaginator(s.client, scan); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield("", fmt.Errorf("scanning table %s: %w", *s.audit, err))
				return
			}
			for _, it := range page.Items {
				found[stringAttribute(it, "agent_id")] = true
			}
		}
		for _, name := range slices.Sorted(maps.Keys(found)) {
			if !yield(name, nil) {
				return
			}
		}
	}
}
