package pack_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/pack"
)

type obj = servicetest.Object

// buildTestPack returns the files of a pack for a matter that has entries after its checkpoint.
func buildTestPack(t *testing.T) map[string]string {
	w := servicetest.New(t)
	w.CallTool("create_agent", obj{"agent_id": "acme:falcon:jdoe"})
	w.Remember("Falcon bids on Monday.", obj{"agent_id": "acme:falcon:jdoe"})
	w.SetHold("acme:falcon:*")
	id := w.Remember("60 days <script>alert(1)</script>")
	w.CallTool("update_memory", obj{"memory_id": w.Remember("privileged xyzzy"), "quarantine": true, "reason": "misfiled xyzzy"})
	w.CallTool("redact_memory", obj{"memory_id": w.Remember("erased xyzzy"), "reason": "r"})
	for _, day := range []string{"2026-01-11", "2026-01-11", "2026-01-12"} {
		w.SetDate(day).CallTool("recall", obj{"agent_id": "acme:*", "query": "*"})
	}
	signed, err := w.SetDate("2026-01-13").Checkpoint(nil)
	w.RequireNoError(err)
	w.Service.Checkpoints = func(context.Context, string, string) (*checkpoint.Checkpoint, error) { return signed, nil }
	w.SetDate("2026-01-14").CallTool("update_memory", obj{"memory_id": id, "content": "90 days"})
	w.CallTool("recall_current", obj{"query": "*"})
	zipped, _, err := api.Evidence(t.Context(), w.Client(), servicetest.Matter)
	w.RequireNoError(err)
	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	w.RequireNoError(err)
	files := map[string]string{}
	for _, f := range archive.File {
		opened, _ := f.Open()
		data, _ := io.ReadAll(opened)
		files[f.Name] = string(data)
	}
	return files
}

func verify(files map[string]string) (pack.Report, error) {
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for name, content := range files {
		file, _ := archive.Create(name)
		_, _ = io.WriteString(file, content)
	}
	_ = archive.Close()
	return pack.Verify(bytes.NewReader(zipped.Bytes()), int64(zipped.Len()), &servicetest.SigningKey.PublicKey)
}

func verifyIndependently(t *testing.T, files map[string]string) (string, error) {
	dir := t.TempDir()
	key, err := checkpoint.EncodePublicKey(&servicetest.SigningKey.PublicKey)
	err = errors.Join(err, os.WriteFile(filepath.Join(dir, "key"), key, 0o600))
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	out, err := testenv.Command(t, "node", filepath.Join(testenv.Root(), "docs/verify_export.mjs"), dir, filepath.Join(dir, "key")).CombinedOutput()
	return string(out), err
}

func TestPack_ProvesOneMatterAndNamesNoOther(t *testing.T) {
	files := buildTestPack(t)
	report, err := verify(files)
	if err != nil || report.Entries != 7 || report.Newer[servicetest.Jdoe] != 7 || report.Reads != 4 || report.NewerReads != 1 {
		t.Errorf("%+v, %v", report, err)
	}
	if testenv.HasTools {
		if out, err := verifyIndependently(t, files); err != nil || !strings.Contains(out, "4 reads; not signed: 1 entries and 1 reads") {
			t.Errorf("the independent verifier: %s", out)
		}
	}
	for name, content := range files {
		if found := regexp.MustCompile(`(?i)falcon|xyzzy`).FindString(content); found != "" {
			t.Errorf("%s has %q", name, found)
		}
	}
	if page := files["index.html"]; !strings.Contains(page, "60 days &lt;script&gt;") || !strings.Contains(page, "quarantine") {
		t.Error(page)
	}
}

func TestVerify_DetectsTampering(t *testing.T) {
	files := buildTestPack(t)
	for _, c := range [][3]string{
		{"ledgers.jsonl", "60 days", "30 days"},
		{"ledgers.jsonl", `"content":\{[^}]*"60 days[^}]*\},?`, ""},
		{"receipts.jsonl", "os:test", "os:else"},
		{"receipts.jsonl", `(?s)^([^\n]*\n)`, "$1$1"},
		{"receipts.jsonl", `"index":\d+`, `"index":9`},
		{"pack.json", `"seq": 6`, `"seq": 7`},
		{"pack.json", `"root": ".`, `"root": "x`},
		{"checkpoint.jws", `\.[^.]{4}([^.]*)$`, ".AAAA$1"},
		{"index.html", "60 days", "30 days"},
	} {
		changed := maps.Clone(files)
		pattern := regexp.MustCompile(c[1])
		at := pattern.FindStringSubmatchIndex(files[c[0]])
		changed[c[0]] = files[c[0]][:at[0]] + string(pattern.ExpandString(nil, c[2], files[c[0]], at)) + files[c[0]][at[1]:]
		if _, err := verify(changed); err == nil {
			t.Errorf("%q passed", c)
		}
		if !testenv.HasTools || c[0] == "index.html" {
			continue
		}
		if out, err := verifyIndependently(t, changed); err == nil || !strings.Contains(out, "BROKEN") {
			t.Errorf("the independent verifier passed %q: %s", c, out)
		}
	}
}
