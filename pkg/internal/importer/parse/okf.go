package parse

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse/lazyregexp"
)

// Memanto's OKF export is a directory with an index.md at each level, and the memories under memories/TYPE/.
// A file there has one memory, or several with a separator between them.

var (
	okfSeparator = lazyregexp.New(`(?m)^<!-- okf-entry -->[ \t]*\n`)
	okfRootIndex = lazyregexp.New(`(?m)^okf_version:|^# .* OKF bundle\s*$`)
)

// isOKFBundle reports whether directory is the root of an OKF export of Memanto.
func isOKFBundle(files fs.FS, directory string) bool {
	memories, err := fs.Stat(files, path.Join(directory, "memories"))
	if err != nil || !memories.IsDir() {
		return false
	}
	index, err := fs.ReadFile(files, path.Join(directory, "index.md"))
	return err == nil && okfRootIndex().Match(index)
}

// isOKFContext reports whether name is in one of bundles but outside its memories. Session logs there quote deleted memories.
func isOKFContext(bundles []string, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if slices.Contains(bundles, path.Dir(name)) {
			return path.Base(name) != "memories"
		}
	}
	return false
}

// readOKF reads the entries of a file whose front matter has x_memanto.
func (f *File) readOKF(source string) error {
	f.Format = "Memanto OKF export"
	line := 1
	for _, entry := range okfSeparator().Split(source, -1) {
		location := fmt.Sprint("line ", line)
		line += strings.Count(entry, "\n") + 1
		if strings.TrimSpace(entry) == "" {
			continue
		}
		frontFields, body, err := f.splitFrontMatter(entry)
		if err == nil && frontFields == nil {
			err = apierror.Invalid("an okf-entry separator is not followed by front matter. Remove the separator.")
		}
		if err != nil {
			return apierror.WithPrefix(location, err)
		}
		if !f.emit(f.parseOKFEntry(location, frontFields, strings.TrimSpace(body))) {
			break
		}
	}
	return nil
}

func (f *File) parseOKFEntry(location string, frontFields record, body string) importer.Row {
	own := f.parseNested(frontFields.get("xmemanto"))
	created := cmp.Or(f.parseNested(frontFields.get("generated")).get("at").text(), frontFields.get("timestamp").text())
	title := frontFields.get("title").text()
	shared := slices.DeleteFunc(frontFields.without("xmemanto", "generated", "timestamp", "title", "description", "resource"),
		func(m member) bool { return own.has(m.normalized) })
	r := slices.Concat(shared, own).set("content", cmp.Or(body, title)).set("source_uri", frontFields.get("resource").text())
	if r.field("created_at").value == nil {
		r = r.set("created_at", created)
	}
	row := f.parseMemantoFields(location, r, title)
	row.FormerContents = []string{title + ": " + strings.Join(strings.Fields(body), " ")} // 0.3.0 read it as a note
	return row
}
