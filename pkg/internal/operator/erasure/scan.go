package erasure

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// pageScan is the output of the scan phase.
type pageScan struct {
	ScanResult
	related  RelatedMatches
	metadata []receipt.MetadataField
	// reasonErr is set if the reason quotes text that would be erased.
	reasonErr error
}

// scan finds the page's text in the admin ledgers, the agents and the receipts, in that order. It adds the text to
// the preview in p.result, and changes nothing in the store.
func (p *purge) scan(ctx context.Context) (*pageScan, error) {
	svc, scanned := p.svc, &pageScan{}
	collector := newNearMatchCollector(&p.target)
	var erasedIn []string
	err := svc.Repository.ReadAdmins(ctx, p.selector.Scope, func(admin *view.Admin) error {
		annotations := adminAnnotations(svc, p.caller, admin, p.selector)
		fragments, find := findAll(ctx, annotations, p.find)
		for _, found := range findOnPage(ctx, &p.Page, annotations, find) {
			p.addFindings(scanned, admin.AsView(), adminFindings(admin, found))
		}
		if p.From != (paging.Position{}) {
			return nil
		}
		collector.collect(ctx, annotations, fragments)
		if len(admin.PendingPurges) > 0 {
			erasedIn = append(erasedIn, admin.Agent)
		}
		return nil
	})
	if err != nil {
		return scanned, err
	}
	holds, err := svc.Repository.Holds(ctx, p.selector.Scope)
	if err != nil {
		return scanned, err
	}
	scanned.Corruptions, err = p.Walk(ctx, svc.Repository, p.agents, func(a *repository.Agent) {
		find := p.find
		isNew := !p.Skips(paging.Position{Agent: a.Agent}) // otherwise an earlier page counted it
		if isNew && p.patterns != nil {
			var all []Fragment
			all, find = findAll(ctx, a.View, find)
			collector.collect(ctx, a.View, all)
		}
		for _, found := range findOnPage(ctx, &p.Page, a.View, find) {
			p.addFindings(scanned, a.View, agentFindings(a, found, holds))
		}
		if !isNew {
			return
		}
		scanned.Searched = append(scanned.Searched, a.Agent)
		if p.patterns != nil && p.patterns.matchingWriters(a.View) != nil {
			scanned.WriterMatches++
		}
		if a.Erasures > 0 {
			erasedIn = append(erasedIn, a.Agent)
		}
	})
	if err != nil {
		return scanned, err
	}
	if scanned.metadata, err = p.scanMetadata(ctx, collector, holds); err != nil {
		return scanned, err
	}
	if scanned.related, err = collector.finish(ctx, svc.Repository, &p.Page); err != nil {
		return scanned, err
	}
	if p.ShowsText() {
		p.result.NearPreview = collector.matchTexts(&p.result.ReceiptInfo)
	}
	scanned.Unfinished, err = listPendingErasures(ctx, svc, erasedIn)
	return scanned, err
}

func listPendingErasures(ctx context.Context, svc *service.Service, names []string) (unfinished []PendingErasure, err error) {
	for _, name := range names {
		pending, err := svc.Repository.PendingPurges(ctx, name)
		if err != nil {
			return nil, err
		}
		unfinished = appendPending(unfinished, name, pending)
	}
	return unfinished, nil
}

// addFindings adds the findings of one topic of v to scanned, and counts them toward the page limits.
func (p *purge) addFindings(scanned *pageScan, v *view.View, findings []Finding) {
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Fragments[0].seq, b.Fragments[0].seq) })
	for _, f := range findings {
		size := 0
		for _, fragment := range f.Fragments {
			size += min(len(fragment.Text), previewBytesPerFragment(f.Fragments))
		}
		p.AddItem(size)
		scanned.Findings = append(scanned.Findings, f)
		if p.customReason != nil {
			for version := range f.affectedVersions(v) {
				scanned.reasonErr = cmp.Or(scanned.reasonErr, write.CheckReasonOmitsErasedText(p.customReason, version, f.Fragments[0].erasedFields))
			}
		}
		if p.ShowsText() {
			p.addToPreview(v, &f)
		}
	}
}

// previewBytesPerFragment returns the preview's size limit for each of fragments. A memory is never split across pages.
func previewBytesPerFragment(fragments []Fragment) int {
	return paging.MaxPageBytes / 2 / len(fragments)
}

func (p *purge) addToPreview(v *view.View, f *Finding) {
	for i, fragment := range f.Fragments {
		shown := PreviewItem{AgentID: f.AgentID, MemoryID: f.MemoryID, Version: fragment.Version, Fields: f.Fields, Held: f.Held, Text: fragment.Text}
		if share := previewBytesPerFragment(f.Fragments); len(fragment.Text) > share {
			shown.Text = strings.ToValidUTF8(fragment.Text[:share], "") + "…"
		}
		if i == 0 {
			shown.Kept = f.Kept
		}
		p.result.Preview = append(p.result.Preview, shown)
	}
	for version := range f.affectedVersions(v) {
		p.result.AddReceiptItems(service.NewReceiptItem(v, version))
	}
}
