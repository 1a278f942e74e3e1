package command

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
)

// modelDir returns the directory of installed models, or "" if there is no data directory.
func (in *invocation) modelDir() string {
	if dir := in.env.Models; dir != "" {
		return dir
	}
	dir, err := storage.DataDir(in.env)
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "models")
}

// modelDirFor returns the model directory to use with o. For a stack it is "" unless MEMANTO_INDEX is local, so that a model pulled
// for a local store does not replace the stack's vectors.
func (in *invocation) modelDirFor(o storage.Handle) string {
	if o.InStack && !strings.EqualFold(in.env.Index, "local") {
		return ""
	}
	in.installBundledModel()
	return in.modelDir()
}

// installBundledModel installs the model that the plugin and the Desktop bundle ship next to server/PLATFORM/memanto-mcp, so that the
// command uses the same model on the same store.
func (in *invocation) installBundledModel() {
	program, err := os.Executable()
	server := filepath.Dir(filepath.Dir(program))
	if err != nil || filepath.Base(server) != "server" || !in.usesLocalModel() {
		return
	}
	err = local.ModelDirectory(in.modelDir()).InstallBundled(local.ModelDirectory(filepath.Join(filepath.Dir(server), "models")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		in.notef("The model that came with this program could not be installed, so recall goes by words: %v", err)
	}
}

// usesLocalModel reports whether a server with these settings would use a local embedder, if one were installed.
func (in *invocation) usesLocalModel() bool {
	if in.modelDir() == "" || in.env.Get("MEMANTO_URL") != "" {
		return false
	}
	switch strings.ToLower(in.env.Index) {
	case "local":
		return true
	case "", "auto":
		return in.env.MoorchehKey+in.env.MoorchehSecret+in.env.Get("MEMANTO_TABLE") == ""
	}
	return false
}

// installDefaultModel downloads the default embedder if it is needed. A failure is only reported, since recall works without a model.
func (in *invocation) installDefaultModel(ctx context.Context) {
	if _, err := local.ModelDirectory(in.modelDir()).Installed(local.Embedder); err == nil || !in.usesLocalModel() {
		return
	}
	in.notef("Fetching a model for recall by meaning (91 MB). It runs on this machine. To skip it, press Ctrl-C or give --no-model.")
	if _, err := in.installModel(ctx, local.DefaultEmbedder); err != nil {
		in.notef("The model was not installed: %v\nRecall goes by words until you run: memanto-mcp model pull", err)
	}
}

// warnIfNoModel prints a hint if a server starts with no semantic index and MEMANTO_INDEX did not request that.
func (in *invocation) warnIfNoModel(index string) {
	if index != "none" || strings.EqualFold(in.env.Index, "none") {
		return
	}
	if in.usesLocalModel() {
		in.notef("There is no model, so recall goes by words alone. For recall by meaning, run: memanto-mcp model pull")
	} else {
		in.notef("There is no model, so recall goes by words alone. For recall by meaning, set MEMANTO_INDEX.")
	}
}

// disableIndexIfModelMissing sets MEMANTO_INDEX to none in the settings of stack, unless its model is installed locally. A different
// model would replace all of the stack's vectors.
func (in *invocation) disableIndexIfModelMissing(stack map[string]string) {
	model := stack["MEMANTO_EMBED_MODEL"]
	if stack["MEMANTO_INDEX"] == "local" && !local.ModelDirectory(in.modelDir()).HasEmbedder(model) {
		stack["MEMANTO_INDEX"] = "none"
		in.notef("This command goes without the stack's index. For recall by meaning or reindex, first run: memanto-mcp model pull %s", model)
	}
}

func (in *invocation) modelCommand() *cobra.Command {
	return newCommandGroup("model", "Install a model for recall by meaning, or for judging conflicts", &cobra.Command{
		Use:   "pull [NAME | DIRECTORY]",
		Short: "Fetch a model from Hugging Face, or copy one from a directory",
		Long: `Fetch a model from Hugging Face and check its checksum, or copy one from a directory.
Recall then finds memories by meaning, and no text leaves this machine.

The names are, with the default first:
  ` + strings.Join(local.Names(), "\n  ") + `

One embedding model is in use at a time: the last that was pulled. The first two read
English only. Beside it, ms-marco reorders the best hits, and nli judges conflicts.`,
		Example: "  memanto-mcp model pull\n  memanto-mcp model pull ./all-MiniLM-L6-v2",
		Args:    requireArgs(0, 1),
		RunE:    in.pullModel,
	})
}

func (in *invocation) pullModel(cmd *cobra.Command, arguments []string) error {
	if in.modelDir() == "" {
		return errors.New("there is no home directory to store models in. Set MEMANTO_MODELS to a directory")
	}
	installed, err := in.installModel(cmd.Context(), cmp.Or(strings.Join(arguments, ""), local.DefaultEmbedder))
	if err != nil {
		return err
	}
	in.notef("Restart any running server to use it.")
	if installed.Role == local.Embedder {
		in.notef("A server embeds existing memories in the background. To do that now, run: memanto-mcp reindex")
	}
	return nil
}

func (in *invocation) installModel(ctx context.Context, model string) (local.Manifest, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt) // so that a partial download is removed
	defer stop()
	source := local.Source{Model: model, Hub: in.env.Hub}
	if output.IsTerminal(in.stderr) {
		source.Progress = func(size int64) io.Writer {
			return progressbar.NewOptions64(size, progressbar.OptionSetWriter(in.stderr), progressbar.OptionSetDescription("Fetching"),
				progressbar.OptionShowBytes(true), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(50*time.Millisecond))
		}
	}
	installed, err := local.ModelDirectory(in.modelDir()).Pull(ctx, source)
	if err == nil {
		in.printf("Installed %s as the %s in %s (SHA-256 %.12s).", installed.Name, installed.Role, in.modelDir(), installed.SHA256)
	}
	return installed, err
}
