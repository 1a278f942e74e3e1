package access

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Person is a principal recorded in the store, or a name given as a key's person or as on_behalf_of.
type Person struct {
	Name     string    `json:"person"`
	LastSeen time.Time `json:"last_seen"`
	// Keys lists the active keys that a wall on this person would bind.
	Keys []string `json:"keys,omitempty"`
}

// PersonList is the output of ListPeople.
type PersonList struct {
	People     []Person `json:"people"`
	Incomplete string   `json:"incomplete,omitempty"`
}

// ListPeople lists, by name, everyone who has a key, or who wrote or read in the agents that the caller may operate on.
func ListPeople(ctx context.Context, svc *service.Service, c auth.Caller, _ struct{}) (list PersonList, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return list, err
	}
	scan, err := scanPeople(ctx, svc, c, func(auth.PersonID) bool { return false })
	if err != nil {
		return list, err
	}
	list = PersonList{People: scan.sorted(), Incomplete: scan.incomplete}
	for i := range list.People {
		list.People[i].Keys = boundKeyNames(svc, c, scan.walls, list.People[i].Name)
	}
	return list, nil
}

// boundKeyNames returns the names of the active keys that a wall on person binds and c may see.
func boundKeyNames(svc *service.Service, c auth.Caller, walls auth.Walls, person string) []string {
	return visibleKeyNames(svc, c, walls, walls.KeysBoundTo(person))
}

// peopleScan collects the people in keys, ledgers and receipts. It is safe for concurrent use.
type peopleScan struct {
	walls      auth.Walls
	incomplete string
	isTarget   func(auth.PersonID) bool
	// stop cancels the scan.
	stop context.CancelFunc

	mu sync.Mutex
	// lastSeen is keyed by the name as recorded.
	lastSeen    map[string]time.Time
	foundTarget bool
}

// scanPeople reads the keys, the ledgers and the receipts that the caller may operate on. It stops at the first
// person for whom isTarget is true, or shortly before the deadline of ctx, and then sets incomplete.
func scanPeople(ctx context.Context, svc *service.Service, c auth.Caller, isTarget func(auth.PersonID) bool) (*peopleScan, error) {
	walls, err := svc.ReadWalls(ctx)
	if err != nil {
		return nil, err
	}
	scanCtx, stop := service.WithDeadlineMargin(ctx, paging.ApplyTimeMargin)
	defer stop()
	scan := &peopleScan{walls: walls, isTarget: isTarget, stop: stop, lastSeen: map[string]time.Time{}}
	for _, k := range svc.TenantKeys(walls) {
		if c.Manages(walls.WithInheritedWalls(k)) {
			scan.add(k.CreatedAt, "key:"+k.Name, k.Person, k.MadeBy, k.RotatedBy)
		}
	}
	sources := []func(context.Context, *service.Service, auth.Caller) error{scan.addWriters, scan.addReaders}
	err = repository.RunParallel(len(sources), func(i int) error { return sources[i](scanCtx, svc, c) })
	switch _, isBroken := errors.AsType[*ledger.Break](err); {
	case scan.foundTarget || err == nil:
	case isBroken || errors.Is(err, ledger.ErrMalformed):
		scan.incomplete = "A ledger or a receipt is damaged, so some people may be missing. Run: memanto-mcp verify"
	case scanCtx.Err() != nil && ctx.Err() == nil:
		scan.incomplete = "The call's time limit ended the search early, so some people may be missing. On the store itself there is no limit."
	default:
		return nil, err
	}
	return scan, nil
}

func (s *peopleScan) add(at time.Time, names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		last, isKnown := s.lastSeen[name]
		if name == "" || isKnown && !at.After(last) {
			continue
		}
		s.lastSeen[strings.Clone(name)] = at
		if !isKnown && slices.ContainsFunc(auth.ClaimedPeople(name), s.isTarget) {
			s.foundTarget = true
			s.stop()
		}
	}
}

func (s *peopleScan) addWriters(ctx context.Context, svc *service.Service, c auth.Caller) error {
	agentIDs, err := svc.ListOperableLedgers(ctx, c)
	if err != nil {
		return err
	}
	admins, err := svc.Repository.Admins(ctx, svc.TenantScope())
	if err != nil {
		return err
	}
	ledgers := slices.Concat(admins, agentIDs)
	return repository.RunParallel(len(ledgers), func(i int) error {
		for e, err := range svc.Repository.Reader().Read(ctx, ledgers[i], 0, 0) {
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if !ledger.IsAdmin(e.Agent) || e.KeyName == "" && e.Scope != "" && svc.CanEraseAnnotation(c, memory.Scope(e.Scope)) {
				s.add(e.At, e.Principal, e.Author, e.OnBehalfOf)
			}
		}
		return nil
	})
}

func (s *peopleScan) addReaders(ctx context.Context, svc *service.Service, c auth.Caller) error {
	topic := receipt.Topic{Scopes: []memory.Scope{svc.TenantScope()}}
	for r, err := range receipt.About(ctx, svc.Receipts, topic, "", receipt.End) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		isVisible := func(from receipt.Source) bool { return svc.CanEraseAnnotation(c, memory.Scope(from.Agent)) }
		if slices.ContainsFunc(r.From, isVisible) && !service.HidesReceipt(c, r) {
			s.add(r.At, r.Principal, r.OnBehalfOf)
		}
	}
	return nil
}

// sorted returns the people by name, with the spellings of one name merged into the first.
func (s *peopleScan) sorted() (people []Person) {
	indexes := map[auth.PersonID]int{}
	for _, name := range slices.Sorted(maps.Keys(s.lastSeen)) {
		id, at := auth.ParsePerson(name), s.lastSeen[name].UTC()
		if i, isListed := indexes[id]; !isListed {
			indexes[id], people = len(people), append(people, Person{Name: name, LastSeen: at})
		} else if at.After(people[i].LastSeen) {
			people[i].LastSeen = at
		}
	}
	return people
}
