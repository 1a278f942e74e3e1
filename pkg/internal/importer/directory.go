package importer

import (
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// originSeparator separates the file hash from the directory hash in an entry's origin.
const originSeparator = "/"

// splitOrigin returns the two hashes of a version's origin. directory is "" if the file was imported alone.
func splitOrigin(origin string) (file, directory string) {
	file, directory, _ = strings.Cut(origin, originSeparator)
	return file, directory
}

// findOrphans returns the memories to retract because their file is no longer in the imported directory.
// A file may have been removed because it is wrong or because it has been imported, so the caller must say which.
func (m *matcher) findOrphans() ([]*storedMemory, error) {
	var orphans []*storedMemory
	var ids []string
	for _, s := range m.memories {
		if m.files[s.directory] != "" && m.files[s.origin] == "" && s.matchedBy == nil && s.tracksFile() {
			orphans, ids = append(orphans, s), append(ids, s.last().ID)
		}
	}
	switch {
	case orphans == nil || m.Add:
		return nil, nil
	case m.Replace:
		return orphans, nil
	}
	return nil, apierror.Invalid("%s no longer has the files of these memories of %s: %s. Nothing was stored. "+
		"To retract them, add option 'replace'. To keep them, add option 'add'.", m.files[orphans[0].directory], m.view.Agent, ListRows(ids))
}
