package conflicts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/conflict"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/planner"
)

// adviceTimeout is the maximum time by which conflict detection delays a write's response.
const adviceTimeout = 2 * time.Second

// maxComparedAgents is the largest workspace whose agents are compared with one another. A larger one typically has an agent
// per customer or patient, whose facts are unrelated, so each agent is compared only with itself.
const maxComparedAgents = 100

// Advice is the possible conflicts and warnings for one new memory.
type Advice struct {
	Conflicts []service.Hit
	Warnings  []string
}

// Adviser detects the conflicts of one write, among the agents of its workspace that the caller may read.
type Adviser struct {
	service    *service.Service
	agent      string
	loadSource func() (*planner.Source, error)
}

// NewAdviser returns an Adviser for a write by c to agent. It starts listing the workspace's agents in the background, to overlap
// with the write's commit.
func NewAdviser(ctx context.Context, s *service.Service, c auth.Caller, agent string) *Adviser {
	a := &Adviser{s, agent, sync.OnceValues(func() (*planner.Source, error) { return newComparisonSource(ctx, s, c, agent) })}
	go func() {
		defer func() { _ = recover() }() // Advise hits the same panic and logs it
		_, _ = a.loadSource()
	}()
	return a
}

// Advise detects and records the conflicts of each non-nil statement, which the write at written stored. The write is already
// durable, so an error or a timeout only reduces the advice.
func (a *Adviser) Advise(ctx context.Context, statements []*conflict.Statement, written ledger.Position) []Advice {
	if cmp.Or(statements...) == nil {
		return nil
	}
	adviceList := a.find(ctx, statements, written)
	if err := a.record(ctx, statements, adviceList); err != nil {
		for i := range adviceList {
			if adviceList[i].Conflicts != nil {
				adviceList[i].Warnings = append(adviceList[i].Warnings, notRecordedWarning)
			}
		}
	}
	return adviceList
}

func (a *Adviser) find(ctx context.Context, statements []*conflict.Statement, written ledger.Position) []Advice {
	ctx, cancelMargin := service.WithDeadlineMargin(ctx, time.Second)
	defer cancelMargin()
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	var mu sync.Mutex
	latest := make([]Advice, len(statements))
	done := make(chan struct{})
	// Model inference cannot be cancelled, so on timeout the goroutine is abandoned.
	go func() {
		defer close(done)
		defer func() {
			if recover() != nil { // the panic value may contain memory text
				slog.Error("conflict advice panicked")
			}
		}()
		source, err := a.loadSource()
		source.MinSeqs = repository.MinSeqs{a.agent: written.Seq}
		finder := newFinder(ctx, source)
		for i, statement := range statements {
			if statement == nil || err != nil {
				continue
			}
			err = finder.Find(statement, func(found conflict.Result) {
				mu.Lock()
				defer mu.Unlock()
				latest[i] = Advice{toHits(found.Conflicts, finder.Now()), duplicateWarnings(found.Duplicates)}
			})
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(latest)
}

func toHits(found []search.Hit, now memory.Instant) (hits []service.Hit) {
	for _, hit := range found {
		hits = append(hits, service.NewHit(hit, hit.View.Present(now)))
	}
	return hits
}

func duplicateWarnings(copies []search.Hit) []string {
	if len(copies) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("memory %s in %s says the same. If they are one, retract this one.",
		service.VersionOf(copies[0]).ID, copies[0].View.Agent)}
}

// newComparisonSource returns the readable agents whose memories are compared with those of agent.
func newComparisonSource(ctx context.Context, s *service.Service, c auth.Caller, agent string) (*planner.Source, error) {
	scope := memory.Scope(agent).WorkspaceOrSelf()
	src := &planner.Source{Service: s, Target: memory.Selector{Scope: scope}}
	prefix, isWorkspace := scope.Prefix()
	var names []string
	for after := ""; isWorkspace && len(names) <= maxComparedAgents; {
		page, err := s.Repository.Reader().List(ctx, prefix, after, maxComparedAgents+1)
		if err != nil {
			return src, err
		}
		names = append(names, filterReadable(c, page)...)
		if len(page) <= maxComparedAgents {
			break
		}
		after = page[len(page)-1]
	}
	src.Names = names
	if !isWorkspace || len(names) > maxComparedAgents {
		src.Names = filterReadable(c, []string{agent})
	}
	return src, nil
}

func filterReadable(c auth.Caller, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !c.HasPermission(auth.Read, memory.Scope(name)) })
}

// newFinder returns a Finder over from that uses only in-process models. If a model fails, lexical rules still apply.
func newFinder(ctx context.Context, from *planner.Source) *conflict.Finder {
	var q search.Query
	providers := &from.Providers
	read := from.Reader(ctx, &q)
	readBuilt := func(use func([]*search.Index) error) error {
		return read(func(indexes []*search.Index) error {
			if err := search.Build(indexes, q.Yield); err != nil {
				return err
			}
			return use(indexes)
		})
	}
	finder := &conflict.Finder{Read: readBuilt, Now: func() memory.Instant { return q.Now }}
	if providers.SemanticInProcess {
		if embedding, ok := providers.Semantic(ctx, from.Names, &q, func(error) {}).(search.Embedding); ok {
			finder.Similarities, finder.IsEmbedderEnglishOnly = embedding.Similarities, q.EnglishSemantic
		}
	}
	if providers.ClassifyContradictions != nil {
		finder.IsClassifierEnglishOnly = providers.EnglishClassifier
		finder.Classify = func(pairs [][2]string) []float32 {
			probabilities, err := providers.ClassifyContradictions(ctx, pairs)
			if err != nil {
				return nil
			}
			return probabilities
		}
	}
	return finder
}
