package parse

import (
	"cmp"
	"path"
	"path/filepath"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// fileName returns the base name of the current file.
func (f *File) fileName() string { return path.Base(filepath.ToSlash(cmp.Or(f.relativePath, f.Name))) }

// setOrigin sets the file, origin and id namespace of row. The origin is the same whether the file is imported alone or through any
// parent directory.
func (f *File) setOrigin(row *importer.Row) {
	row.File = cmp.Or(f.relativePath, f.Name, "the file")
	if name := cmp.Or(f.Source, filepath.ToSlash(f.Path)); name != "" {
		row.Origin = path.Join(name, f.relativePath)
	}
	if row.IsDirectory { // distinguishes it from a file with the same Source
		row.Origin += "/"
	}
	if row.LocalID && row.ExternalID != "" { // earlier releases prefixed short ids with the file path
		row.FormerIDs = append(row.FormerIDs, f.relativePath+"#"+row.ExternalID, f.fileName()+"#"+row.ExternalID)
	}
	if f.Source == "" {
		return
	}
	addNamespace := func(id *string) {
		if *id != "" && row.LocalID {
			*id = row.Origin + "#" + *id
		} else if *id != "" {
			*id = f.Source + "#" + *id
		}
	}
	addNamespace(&row.ExternalID)
	addNamespace(&row.ReplacedBy)
	for i := range row.BasedOn {
		addNamespace(&row.BasedOn[i])
	}
	for i := range row.Replaces {
		addNamespace(&row.Replaces[i])
	}
}
