// Command dist builds the release files: a binary for each platform, the
// Claude plugin, the MCPB bundle, the images and their checksums. Run it from the top of a clone.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/image"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
)

func main() {
	out := flag.String("out", "dist/release", "the directory to write to")
	platforms := flag.String("platforms", "linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64", "what to build for")
	models := flag.String("models", ".tools/models/all-MiniLM-L6-v2", "the directory that keeps the download of the default model")
	flag.Parse()
	if err := release(*out, local.ModelDirectory(*models), strings.Fields(*platforms)); err != nil {
		log.Fatal(err)
	}
}

func release(out string, models local.ModelDirectory, platforms []string) error {
	plugin, bundle := archive{}, archive{}
	created := []string{"memanto-mcp.plugin", "memanto-mcp.mcpb"}
	for _, platform := range platforms {
		name, err := build(out, platform)
		if err != nil {
			return err
		}
		created = append(created, name)
		switch packed := "server/" + platform + "/memanto-mcp"; {
		case platform == "windows-amd64": // Windows on Arm runs it too
			bundle[packed+".exe"] = readSourceFile(filepath.Join(out, name))
		case !strings.HasPrefix(platform, "windows"):
			plugin[packed], bundle[packed] = readSourceFile(filepath.Join(out, name)), readSourceFile(filepath.Join(out, name))
		}
	}
	bundle["manifest.json"] = manifest
	modelStore, err := os.MkdirTemp("", "models-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(modelStore)
	err = errors.Join(
		addModel(models, modelStore, plugin, bundle),
		plugin.include(".claude-plugin/plugin.json", ".claude-plugin/session-start.sh", launcher, options, "skills", "LICENSE"),
		bundle.include(launcher, options, "LICENSE"),
	)
	if err == nil {
		err = errors.Join(plugin.write(filepath.Join(out, created[0])), bundle.write(filepath.Join(out, created[1])))
	}
	if err != nil {
		return err
	}
	for _, platform := range platforms {
		if architecture, isLinux := strings.CutPrefix(platform, "linux-"); isLinux {
			created = append(created, "memanto-mcp-image-"+architecture+".tar")
			file, binary := filepath.Join(out, created[len(created)-1]), filepath.Join(out, "memanto-mcp-"+platform)
			if err := image.Write(file, app.Version, architecture, binary, modelStore); err != nil {
				return err
			}
		}
	}
	return writeChecksums(out, created)
}

const modelNotice = "This is " + local.DefaultEmbedder + `, with its weights quantised to 8 bits.
It is under the Apache License 2.0: https://www.apache.org/licenses/LICENSE-2.0
`

// addModel writes the default model to a directory, and adds that to the archives as models/.
func addModel(modelCache local.ModelDirectory, directory string, archives ...archive) error {
	if err := modelCache.Bundle(context.Background(), local.Source{Model: local.DefaultEmbedder}, local.ModelDirectory(directory)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(directory, "NOTICE"), []byte(modelNotice), 0o644); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		for _, a := range archives {
			if err == nil && !entry.IsDir() {
				a["models/"+name] = readSourceFile(filepath.Join(directory, name))
			}
		}
		return err
	})
}

func build(out, platform string) (name string, err error) {
	goos, goarch, _ := strings.Cut(platform, "-")
	if name = "memanto-mcp-" + platform; goos == "windows" {
		name += ".exe"
	}
	log.Print("building ", name)
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", filepath.Join(out, name), "./local/memanto-mcp")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	return name, cmd.Run()
}

func writeChecksums(out string, names []string) error {
	var sums []byte
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(out, name))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}
