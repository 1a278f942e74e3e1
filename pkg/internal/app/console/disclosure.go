package console

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

// parseSubjectCriteria reads the form fields that the access request and erasure pages share.
func (v *requestContext) parseSubjectCriteria() (s erasure.SubjectQuery) {
	if lines := v.formLines("matching"); len(lines) > 0 {
		s.Matching = lines
	}
	if within := v.Get("within"); within != "" {
		s.Agent = new(v.normalizeScope(within))
	}
	return s
}

// handleSubjectRequest handles a POST, so that the subject's name stays out of URLs and browser history.
func handleSubjectRequest(v *requestContext) error {
	report, err := api.Subject(v.ctx, v.call, v.parseSubjectCriteria())
	if err != nil {
		return err
	}
	if v.Get("download") != "" {
		report.NearPreview = nil // may contain other people's names
		data, err := json.Marshal(report, jsontext.WithIndent("  "))
		v.download = &download{"access-request.json", "application/json", data}
		return err
	}
	v.Outcome = report
	v.addWarnings(report.Incomplete, report.Unrecorded)
	return nil
}

func downloadEvidencePack(v *requestContext) error {
	scope := v.scope()
	details, err := v.describePackContents()
	if err != nil {
		return err
	}
	details = append(details,
		"Every version of each, retracted, expired and proposed ones too, and who was shown which. No other matter is named.",
		"The file holds memory text, and later erasures do not reach it.")
	if !v.requireConfirmation(confirmation{Heading: "The pack of " + v.Named(scope) + " will hold:", Details: details, Button: "Download the pack"}) {
		return nil
	}
	zipped, _, err := api.Evidence(v.ctx, v.call, scope)
	v.download = &download{packFileName(v.Named(scope)), "application/zip", zipped}
	return err
}

// describePackContents counts memories from the audit log, since a pack contains every memory ever written, not only current ones.
func (v *requestContext) describePackContents() (lines []string, err error) {
	entries, more, err := v.fetchAuditEntries(50*entriesPerPage, func(*audit.AuditEntry) bool { return true })
	memories := map[string]map[string]bool{}
	for _, e := range entries {
		if memories[e.AgentID] == nil {
			memories[e.AgentID] = map[string]bool{}
		}
		if isMemory(&e) {
			memories[e.AgentID][e.MemoryID] = true
		}
	}
	separator := ", with "
	if more != "" {
		separator = ", with at least "
	}
	for _, agent := range slices.Sorted(maps.Keys(memories)) {
		lines = append(lines, agent+separator+format.Count(len(memories[agent]), "memory", "memories"))
	}
	if lines = truncateAgentList(lines); more != "" {
		lines = append(lines, "and more")
	}
	return lines, err
}

// packFileName returns a file name with only the letters and digits of matter, which is valid on any file system.
func packFileName(matter string) string {
	parts := strings.FieldsFunc(fmt.Sprintf("%.60s", matter), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) })
	return strings.Join(append(parts, "evidence"), "-") + ".zip"
}

// PublicKey returns the PEM key that verifies a pack, or "" if the server does not have it.
func (v *requestContext) PublicKey() string {
	key, _ := invoke[backup.PublicKeyResult](v, "public_key", struct{}{})
	return key.PEM
}

func downloadPublicKey(v *requestContext) (any, error) {
	key, err := invoke[backup.PublicKeyResult](v, "public_key", struct{}{})
	if err == nil && key.PEM == "" {
		err = apierror.New(apierror.MemoryNotFound, "This server does not have the key. Ask whoever runs it.")
	}
	v.download = &download{"checkpoint.pub", "application/x-pem-file", []byte(key.PEM)}
	return nil, err
}
