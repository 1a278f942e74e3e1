package moorchehtest

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"
)

// Document is a stored document.
type Document struct {
	Namespace string                     `json:"-"`
	ID        string                     `json:"id"`
	Text      string                     `json:"text"`
	Metadata  map[string]json.RawMessage `json:"metadata"`
}

// Indexed returns the documents that a search can find, ordered by id.
func (s *Server) Indexed() []Document {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.indexQueued()
	var all []Document
	for _, documents := range s.namespaces {
		all = slices.AppendSeq(all, maps.Values(documents))
	}
	slices.SortFunc(all, compareIDs)
	return all
}

// ContainsText reports whether any document, indexed or queued, contains text.
func (s *Server) ContainsText(text string) bool {
	s.mu.Lock()
	queued := slices.ContainsFunc(s.queue, func(d Document) bool { return strings.Contains(d.Text, text) })
	s.mu.Unlock()
	return queued || slices.ContainsFunc(s.Indexed(), func(d Document) bool { return strings.Contains(d.Text, text) })
}

// Put stores d immediately, as another client of the account might.
func (s *Server) Put(d Document) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces[d.Namespace] == nil {
		s.namespaces[d.Namespace] = map[string]Document{}
	}
	s.namespaces[d.Namespace][d.ID] = d
}

func compareIDs(a, b Document) int { return cmp.Compare(a.ID, b.ID) }

// indexQueued indexes the queued uploads. A delete never affects the queue, so it can overtake an upload.
func (s *Server) indexQueued() {
	for len(s.queue) > 0 && !s.behaviour.PauseIndexing {
		if documents := s.namespaces[s.queue[0].Namespace]; documents != nil {
			documents[s.queue[0].ID] = s.queue[0]
		}
		s.queue = s.queue[1:]
	}
}

var namespaceName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (s *Server) createNamespace(r *http.Request) response {
	var in struct {
		Name      string `json:"namespace_name"`
		Type      string `json:"type"`
		Dimension *int   `json:"vector_dimension"`
	}
	switch {
	case !decodeStrict(r, &in) || !namespaceName.MatchString(in.Name) || in.Type != "text":
		return errorResponse(http.StatusBadRequest, "Invalid namespace")
	case s.namespaces[in.Name] != nil, len(s.namespaces) >= s.behaviour.MaxNamespaces:
		return errorResponse(http.StatusConflict, "Namespace cannot be created")
	}
	s.namespaces[in.Name] = map[string]Document{}
	return response{http.StatusCreated, object{"namespace_name": in.Name, "type": in.Type}}
}

func (s *Server) listNamespaces(*http.Request) response {
	listed := []object{}
	for _, name := range slices.Sorted(maps.Keys(s.namespaces)) {
		listed = append(listed, object{"namespace_name": name, "type": "text", "item_count": len(s.namespaces[name])})
	}
	return response{http.StatusOK, object{"namespaces": listed}}
}

func (s *Server) deleteNamespace(r *http.Request) response {
	delete(s.namespaces, r.PathValue("name"))
	return response{http.StatusOK, object{"status": "success"}}
}

// applyDrop returns how many of n documents this call handles, and its HTTP status.
func (s *Server) applyDrop(n, success int) (count, status int) {
	if s.behaviour.DropNext == 0 {
		return n, success
	}
	s.behaviour.DropNext--
	return n - 1, http.StatusMultiStatus
}

func (s *Server) upload(r *http.Request) response {
	var in struct {
		Documents []map[string]json.RawMessage `json:"documents"`
	}
	if !decodeStrict(r, &in) || len(in.Documents) == 0 || len(in.Documents) > 100 {
		return errorResponse(http.StatusBadRequest, "Send 1 to 100 documents")
	}
	uploads := make([]Document, len(in.Documents))
	for i, fields := range in.Documents {
		d := Document{Namespace: r.PathValue("name"), Metadata: fields}
		_, _ = json.Unmarshal(fields["id"], &d.ID), json.Unmarshal(fields["text"], &d.Text)
		delete(fields, "id")
		delete(fields, "text")
		metadata, _ := json.Marshal(fields)
		size := utf8.RuneCountInString(strings.TrimSpace(d.Text))
		isRejected := s.behaviour.RejectText != "" && strings.Contains(d.Text, s.behaviour.RejectText)
		if isRejected || d.ID == "" || strings.Contains(d.ID, " ") || size < 10 || size > 50_000 || len(fields) > 50 || len(metadata) > 2048 {
			return errorResponse(http.StatusBadRequest, "Invalid document: "+d.Text)
		}
		uploads[i] = d
	}
	count, status := s.applyDrop(len(uploads), http.StatusAccepted)
	submitted := []string{}
	for _, u := range uploads[:count] {
		s.queue, submitted = append(s.queue, u), append(submitted, u.ID)
	}
	return response{status, object{"status": "queued", "submitted_ids": submitted}}
}

func requestedIDs(r *http.Request, maxCount int) ([]string, bool) {
	var in struct {
		IDs []string `json:"ids"`
	}
	ok := decodeStrict(r, &in)
	return in.IDs, ok && len(in.IDs) > 0 && len(in.IDs) <= maxCount
}

func (s *Server) get(r *http.Request) response {
	ids, ok := requestedIDs(r, 100)
	if !ok {
		return errorResponse(http.StatusBadRequest, "Send 1 to 100 ids")
	}
	found, missing := []Document{}, []string{}
	for _, id := range ids {
		if d, ok := s.namespaces[r.PathValue("name")][id]; ok {
			found = append(found, d)
		} else {
			missing = append(missing, id)
		}
	}
	switch {
	case len(found) == 0:
		return errorResponse(http.StatusNotFound, "No documents found")
	case len(missing) > 0:
		return response{http.StatusMultiStatus, object{"items": found, "not_found_ids": missing}}
	}
	return response{http.StatusOK, object{"items": found}}
}

func (s *Server) delete(r *http.Request) response {
	ids, ok := requestedIDs(r, 1000)
	if !ok {
		return errorResponse(http.StatusBadRequest, "Send 1 to 1000 ids")
	}
	documents := s.namespaces[r.PathValue("name")]
	before := len(documents)
	count, status := s.applyDrop(len(ids), http.StatusOK)
	for _, id := range ids[:count] {
		delete(documents, id)
	}
	if s.behaviour.OnPremises {
		return response{status, object{"status": "success", "deleted_ids": ids[:count]}}
	}
	return response{status, object{"actual_deletions": before - len(documents), "unprocessed_ids": ids[count:]}}
}

func (s *Server) list(r *http.Request) response {
	limit, err := strconv.Atoi(cmp.Or(r.FormValue("limit"), "100"))
	if err != nil || limit < 1 || limit > 100 {
		return errorResponse(http.StatusBadRequest, "limit must be 1 to 100")
	}
	items := []Document{}
	for _, d := range slices.SortedFunc(maps.Values(s.namespaces[r.PathValue("name")]), compareIDs) {
		if d.ID > r.FormValue("next_token") {
			items = append(items, d)
		}
	}
	pagination := object{"limit": limit, "has_more": len(items) > limit, "next_token": nil}
	if len(items) > limit {
		items = items[:limit]
		pagination["next_token"] = items[limit-1].ID
	}
	return response{http.StatusOK, object{"items": items, "pagination": pagination}}
}
