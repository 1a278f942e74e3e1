// Bench benchmarks memanto-mcp and its peers. `make bench` installs its dependencies and runs it from the repository root.
// docs/benchmarks.md describes the method.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// bench holds the configuration and temporary state of one benchmark run.
type bench struct {
	binaryPath, sourceDir, toolsDir               string
	dataDir, locomoDir, pagePath, otherBinaryPath string
	withPeers                                     bool

	scratchDir   string
	tempDirCount int
}

type section struct {
	name string
	run  func(*bench) error
}

var sections = []section{
	{"recall", (*bench).measureLexicalRecall},
	{"meaning", (*bench).measureSemanticRecall},
	{"quality", (*bench).measureQuality},
	{"rivals", (*bench).measurePeerRecall},
	{"conflicts", (*bench).measureConflicts},
	{"names", (*bench).measureNames},
	{"embedding", (*bench).measureEmbedding},
	{"against", (*bench).compareBuilds},
	{"models", (*bench).compareModels},
	{"ablation", (*bench).measureAblation},
	{"speed", (*bench).measureSpeed},
	{"growth", (*bench).measureGrowth},
	{"concurrency", (*bench).measureConcurrency},
	{"tools", (*bench).measureToolList},
	{"firm", (*bench).measureFirm},
	{"start", (*bench).measureStartup},
	{"readers", (*bench).measureReaders},
}

func main() {
	b := &bench{}
	flag.StringVar(&b.dataDir, "data", "", "a directory with locomo/, obliqa/, xquad/, contracts/, hops/, longmem/, conflicts/ and names/")
	flag.StringVar(&b.locomoDir, "locomo", "", "a directory with LoCoMo's turns/ and facts/")
	flag.StringVar(&b.pagePath, "page", "", "the Markdown page whose tables and charts to rewrite")
	flag.StringVar(&b.otherBinaryPath, "other", "", "another build of the command, to time beside this one")
	flag.BoolVar(&b.withPeers, "peers", false, "measure the peers too")
	flag.Parse()
	if b.locomoDir == "" && b.dataDir != "" {
		b.locomoDir = filepath.Join(b.dataDir, "locomo")
	}
	log.SetFlags(log.Ltime)
	if err := b.runSections(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) runSections(names []string) error {
	var sectionNames []string
	for _, s := range sections {
		sectionNames = append(sectionNames, s.name)
	}
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(sectionNames, name) }) {
		return fmt.Errorf("expected one or more section names from: %s", strings.Join(sectionNames, ", "))
	}
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	b.binaryPath = filepath.Join(root, "dist/memanto-mcp")
	b.sourceDir = filepath.Join(root, "pkg/internal/dev/bench")
	b.toolsDir = filepath.Join(root, ".tools/bench")
	for _, name := range names {
		if err := b.runSection(sections[slices.Index(sectionNames, name)]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// runSection runs s with a scratch directory under toolsDir. It avoids /tmp, where writes may never reach a disk.
func (b *bench) runSection(s section) (err error) {
	if err := os.MkdirAll(b.toolsDir, 0o755); err != nil {
		return err
	}
	if b.scratchDir, err = os.MkdirTemp(b.toolsDir, "run-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratchDir)
	return s.run(b)
}

// newTempDir creates an empty directory under scratchDir and returns its path. A Mkdir failure surfaces when the directory is
// first used.
func (b *bench) newTempDir() string {
	b.tempDirCount++
	dir := filepath.Join(b.scratchDir, fmt.Sprint(b.tempDirCount))
	_ = os.Mkdir(dir, 0o700)
	return dir
}
