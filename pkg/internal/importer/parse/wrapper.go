package parse

import (
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
)

// wrapper holds the data of the JSON object that encloses a list of memories.
type wrapper struct {
	// categories and users map OpenMemory's ids to names.
	categories, users map[string]string
}

// addMember records one member of the wrapper object.
func (w *wrapper) addMember(name string, value jsontext.Value) {
	type named struct {
		ID     string `json:"id"`
		Name   string `json:"name"`
		UserID string `json:"user_id"`
	}
	var user named
	if name == "user" && json.Unmarshal(value, &user) == nil {
		w.users = map[string]string{user.ID: user.UserID}
	}
	var categories []named
	if name == "categories" && json.Unmarshal(value, &categories) == nil {
		w.categories = map[string]string{}
		for _, category := range categories {
			w.categories[category.ID] = category.Name
		}
	}
}

// checkWrapperLifecycle returns an error if members mark the whole list as ended, since its rows were already emitted as active.
func (f *File) checkWrapperLifecycle(members record) error {
	for _, m := range members {
		var whole importer.Row
		_ = f.readLifecycle(&whole, record{m}) // an unrecognized status, such as "ok", is that of the API response
		if whole.Deleted || whole.Ended {
			return apierror.Invalid("%.60q, outside the list of memories, marks them as no longer valid. "+
				"Put it in each memory, or if it means no such thing, add option 'ignore' %.60q.", m.name, m.name)
		}
	}
	return nil
}

// pagination compares the number of items read with the total that the file reports.
type pagination struct {
	readCount, total int
	hasMore          bool
}

// addPage records the members of a wrapper object and the number of items in it.
func (p *pagination) addPage(members record, items int) {
	p.readCount += items
	total, _ := strconv.Atoi(members.get("count", "total", "totalcount").text())
	p.total = max(p.total, total)
	p.hasMore = p.hasMore || total == 0 && !isUnset(members.get("next", "hasmore", "nextcursor"))
}

func (p *pagination) warnings() []string {
	switch {
	case p.total > p.readCount:
		return []string{fmt.Sprintf("This is %d of %d memories. Export the other pages, and import them too.", p.readCount, p.total)}
	case p.hasMore:
		return []string{"The file is one page of several. Export the others, and import them too."}
	}
	return nil
}
