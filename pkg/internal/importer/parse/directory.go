package parse

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// supportedExtensions lists the extensions of the files that are read in a directory.
var supportedExtensions = []string{".md", ".markdown", ".txt", ".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson"}

// DirectoryRows yields the memories of every file in directory and its subdirectories, as one import.
func (f *File) DirectoryRows(directory fs.FS) iter.Seq2[importer.Row, error] {
	return f.newRowIterator(func() error {
		if f.Path != "" || f.Source != "" {
			f.emit(importer.Row{IsFileMarker: true, IsDirectory: true})
		}
		files := 0
		var bundles []string
		err := fs.WalkDir(directory, ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return apierror.Invalid("%v.", err)
			case f.stopped:
				return fs.SkipAll
			case name != "." && !isRulesFile(name) && isExcluded(entry.Name()):
				f.ignore(name)
				if entry.IsDir() {
					return fs.SkipDir
				}
			case entry.IsDir():
				if isOKFBundle(directory, name) {
					bundles = append(bundles, name)
				}
			case !entry.Type().IsRegular() || !slices.Contains(supportedExtensions, strings.ToLower(path.Ext(name))) && !isRulesFile(name):
				f.ignore(name)
			case isOKFContext(bundles, name):
				f.ignore("the OKF export's files outside memories/")
				f.relativePath = name
				f.emit(importer.Row{IsFileMarker: true}) // retracts what 0.3.0 imported from this file
			default:
				files++
				return f.readDirectoryFile(directory, name)
			}
			return nil
		})
		f.Format = fmt.Sprintf("folder of %d files", files)
		if files == 1 {
			f.Format = "folder of 1 file"
		}
		return err
	})
}

// isExcluded reports whether name is a hidden file, an Excel lock file, or a directory such as "Archive" or "Trash".
func isExcluded(name string) bool {
	stem := strings.TrimSuffix(name, path.Ext(name))
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || name == "__MACOSX" || !strings.Contains(stem, " ") && lifecycleOfHeading(stem) != stateActive
}

func (f *File) readDirectoryFile(directory fs.FS, name string) error {
	file, err := directory.Open(name)
	if err != nil {
		return apierror.Invalid("%v.", err)
	}
	defer file.Close()
	f.relativePath = name
	f.wrapper = wrapper{}
	err = f.read(name, file)
	if err == nil || errors.Is(err, errEmpty) {
		return nil
	}
	return apierror.WithPrefix(name+" (correct it, or move it out of the directory)", err)
}
