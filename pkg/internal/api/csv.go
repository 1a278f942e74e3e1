package api

import (
	"cmp"
	"encoding/csv"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

// WriteAuditCSV writes entries to w as CSV for a spreadsheet: with a UTF-8 byte order mark, and with formulas escaped.
func WriteAuditCSV(w io.Writer, entries iter.Seq2[audit.AuditEntry, error]) error {
	out := newCSVWriter(w, "at", "agent_id", "seq", "action", "principal", "request_id", "memory_id", "version", "fields", "scope", "key_name",
		"prev_hash", "hash", "person", "walls_set", "walls_lifted")
	for e, err := range entries {
		if err != nil {
			return err
		}
		err = out.writeRow(e.At, e.AgentID, strconv.FormatUint(e.Seq, 10), e.Action, e.Principal, e.RequestID, e.MemoryID, versionCell(e.Version),
			strings.Join(e.Fields, " "), e.Scope, e.KeyName, e.PrevHash, e.Hash, e.Person, e.WallsSet, e.WallsLifted)
		if err != nil {
			return err
		}
	}
	return out.flush()
}

// WriteReadsCSV is WriteAuditCSV for the access log. It has a row for each version that was shown, and each ledger that
// was exported in full.
func WriteReadsCSV(w io.Writer, pages iter.Seq2[*audit.AccessResult, error]) error {
	out := newCSVWriter(w, "at", "receipt", "principal", "on_behalf_of", "conversation", "tool", "as_of", "valid_at",
		"agent_id", "memory_id", "version", "since_then", "whole_ledger_to_seq")
	incomplete := ""
	for page, err := range pages {
		if err != nil {
			return err
		}
		incomplete = cmp.Or(incomplete, page.Incomplete)
		for _, r := range page.Reads {
			readCells := []string{r.At, r.ID, r.Principal, r.OnBehalfOf, r.Conversation, r.Tool, r.AsOf, r.ValidAt}
			for _, v := range r.Shown {
				_ = out.writeRow(slices.Concat(readCells, []string{v.AgentID, v.ID, versionCell(v.Version), v.Since, ""})...) // flush returns the error
			}
			for _, agent := range slices.Sorted(maps.Keys(r.Ledgers)) {
				_ = out.writeRow(slices.Concat(readCells, []string{agent, "", "", "", strconv.FormatUint(r.Ledgers[agent], 10)})...)
			}
		}
	}
	if err := out.flush(); err != nil || incomplete == "" {
		return err
	}
	return &apierror.Error{Code: apierror.Unavailable, Message: incomplete, Kind: ErrIncomplete}
}

func versionCell(version int) string {
	if version == 0 {
		return ""
	}
	return strconv.Itoa(version)
}

type csvWriter struct{ out *csv.Writer }

func newCSVWriter(w io.Writer, heading ...string) csvWriter {
	out := csv.NewWriter(w)
	out.UseCRLF = true
	heading[0] = "\ufeff" + heading[0]
	_ = out.Write(heading) // flush returns the error
	return csvWriter{out}
}

func (s csvWriter) writeRow(cells ...string) error {
	for i, cell := range cells {
		cells[i] = escapeFormula(cell)
	}
	return s.out.Write(cells)
}

func (s csvWriter) flush() error {
	s.out.Flush()
	return s.out.Error()
}

// escapeFormula prefixes a formula with an apostrophe, at the start of cell and after each semicolon, which many locales use as
// the separator.
func escapeFormula(cell string) string {
	parts := strings.Split(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, cell), ";")
	for i, part := range parts {
		if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(part, ` "`)); strings.ContainsRune("=+-@＝＋－＠", first) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
