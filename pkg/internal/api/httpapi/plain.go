package httpapi

import (
	"net/http"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// servePlain answers POST /v1/<name>.
func (h *handler) servePlain(w http.ResponseWriter, r *http.Request) {
	caller, body, httpErr := h.receive(w, r)
	if httpErr != nil {
		writeJSON(w, httpErr.status, api.EncodeError(&apierror.Error{Code: apierror.Code(httpErr.outcome), Message: httpErr.message}))
		return
	}
	name := api.Prefix + strings.TrimPrefix(r.URL.Path, api.PlainPath)
	if _, ok := api.FindOperation(name); !ok {
		unknown := &apierror.Error{Code: apierror.InvalidArgument, Message: "there is no such operation. GET /v1/openapi.json lists them."}
		writeJSON(w, http.StatusNotFound, api.EncodeError(unknown))
		return
	}
	result, err := h.Dispatcher.Call(r.Context(), caller, name, body)
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, result)
}

func writeError(w http.ResponseWriter, err error) {
	apiErr := apierror.From(err)
	writeJSON(w, api.HTTPStatus(apiErr.Code), api.EncodeError(apiErr))
}

// serveOpenAPI requires no credentials, since the document is the same for every tenant.
func (h *handler) serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	document, err := h.openAPI()
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, document)
}
