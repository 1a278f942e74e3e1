package main

import (
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
)

//go:embed manifest.json.tmpl
var manifestTemplate string

// manifest returns the MCPB manifest, with the version and the tools of this build.
func manifest() ([]byte, error) {
	type tool struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	}
	var listed []tool
	for _, t := range api.Tools {
		listed = append(listed, tool{t.Name, t.Description})
	}
	encoded, err := json.MarshalIndent(listed, "  ", "  ")
	return fmt.Appendf(nil, manifestTemplate, app.Version, encoded), err
}
