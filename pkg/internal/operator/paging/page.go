package paging

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Page limits, which keep a response within API Gateway's 30 seconds and Lambda's 6 MB.
const (
	itemsPerPage = 300
	MaxPageBytes = 1_500_000
	// ApplyTimeMargin is the time before the deadline at which a scan stops, to apply its changes.
	ApplyTimeMargin = 15 * time.Second
)

// Position identifies an entry of a ledger, or a receipt. The zero value is the start of a scan and, as a next position, its end.
type Position struct {
	Agent string
	Seq   uint64
	// Within is the index of a version in the memory that starts at Seq.
	Within int
}

// receiptPrefix marks the Position of a receipt. Receipts sort after all ledgers, and no agent id has this prefix.
const receiptPrefix = "~"

// AtReceipt returns the Position of the receipt id.
func AtReceipt(id string) Position { return Position{Agent: receiptPrefix + id} }

// Receipt returns the receipt id of p, if p is a receipt's position.
func (p Position) Receipt() (id string, ok bool) {
	if id, ok = strings.CutPrefix(p.Agent, receiptPrefix); !ok {
		return "", false
	}
	return id, true
}

func (p Position) compare(other Position) int {
	_, isReceipt := p.Receipt()
	if _, otherIsReceipt := other.Receipt(); isReceipt && !otherIsReceipt {
		return 1
	} else if otherIsReceipt && !isReceipt {
		return -1
	}
	return cmp.Or(strings.Compare(p.Agent, other.Agent), cmp.Compare(p.Seq, other.Seq), cmp.Compare(p.Within, other.Within))
}

// String returns p as a cursor, or "" for the zero value.
func (p Position) String() string {
	if p == (Position{}) {
		return ""
	}
	return pagination.Encode(p)
}

// Page is the range of a tenant-wide scan that one call covers.
type Page struct {
	From Position
	// Until is the end of the page, if a preview has fixed it.
	Until       Position
	HasFixedEnd bool
	// Next is the start of the next page, once this one is full.
	Next Position

	bounded      bool
	items, bytes int
}

// NewPage returns the page that starts at the cursor at. The store's owner uses no gateway, so its page is unbounded.
func NewPage(c auth.Caller, at string) (Page, error) {
	from, err := pagination.Decode[Position](at)
	return Page{From: from, bounded: !c.Owner}, err
}

// FirstSeq returns the lowest seq of agent that can be on the page.
func (p *Page) FirstSeq(agent string) uint64 {
	if agent == p.From.Agent {
		return p.From.Seq
	}
	return 0
}

// Skips reports whether at belongs to an earlier page.
func (p *Page) Skips(at Position) bool { return at.compare(p.From) < 0 }

// EndsAt reports whether at belongs to a later page, and if so sets p.Next.
func (p *Page) EndsAt(at Position) bool {
	if p.Next != (Position{}) {
		return true
	}
	if p.HasFixedEnd && p.Until != (Position{}) && at.compare(p.Until) >= 0 {
		p.Next = p.Until
	} else if p.bounded && (p.items >= itemsPerPage || p.bytes >= MaxPageBytes) {
		p.Next = at
	}
	return p.Next != (Position{})
}

// Contains reports whether at is on the page, which must be complete.
func (p *Page) Contains(at Position) bool {
	return !p.Skips(at) && (p.Next == Position{} || at.compare(p.Next) < 0)
}

// ClampCount returns how many of count items a secondary list of the page may include.
func (p *Page) ClampCount(count int) int {
	if p.bounded {
		return min(count, itemsPerPage)
	}
	return count
}

// AddItem counts one item of size bytes toward the page limits.
func (p *Page) AddItem(bytes int) {
	p.items++
	p.AddBytes(bytes)
}

// AddBytes counts bytes toward the page's size limit.
func (p *Page) AddBytes(bytes int) { p.bytes += bytes }

var errPageFull = errors.New("the page is full")

// Walk calls visit for each of the sorted names from the page's start, until the page is full or the time limit is reached.
func (p *Page) Walk(ctx context.Context, repo *repository.Repository, names []string, visit func(*repository.Agent)) (repository.CorruptionErrors, error) {
	if _, isInReceipts := p.From.Receipt(); isInReceipts {
		return nil, nil
	}
	scanCtx, cancel := service.WithDeadlineMargin(ctx, ApplyTimeMargin)
	defer cancel()
	start, _ := slices.BinarySearch(names, p.From.Agent)
	corruptions, err := repo.ForEach(ctx, names[start:], func(a *repository.Agent) error {
		if a.Agent != names[start] && !p.HasFixedEnd && scanCtx.Err() != nil {
			p.Next = Position{Agent: a.Agent}
		}
		if !p.EndsAt(Position{Agent: a.Agent}) {
			visit(a)
		}
		if p.Next != (Position{}) {
			return errPageFull
		}
		return nil
	})
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return corruptions, err
}

// JoinDistinct appends more, a sentence or an id, to text unless text contains it.
func JoinDistinct(text, more string) string {
	if strings.Contains(text, more) {
		return text
	}
	return strings.TrimSpace(text + " " + more)
}
