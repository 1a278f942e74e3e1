package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const defaultAgentID = "bench:recall:user"

// system is a memory server under test. Each instance has its own data directory.
type system struct {
	name string
	// modelSet names the model directory that memanto-mcp uses. It is empty for other systems.
	modelSet              string
	isMemanto, isSemantic bool
	// skippedDatasets lists the datasets that the system is not measured on.
	skippedDatasets []string
	newCommand      func(dir string) *exec.Cmd
	newRememberCall func(n int, text string) toolCall
	newRecallCall   func(query string, limit int) toolCall
	// seedStore bulk-loads c into a peer's data directory.
	seedStore func(dir string, c *corpus) error
}

// buildEnv returns PATH, HOME and settings only, so that no system inherits the developer's credentials or configuration.
func (b *bench) buildEnv(settings ...string) []string {
	return append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(b.toolsDir, "home")}, settings...)
}

// newMemantoCommand returns a memanto-mcp command whose database is in dir.
func (b *bench) newMemantoCommand(dir, modelSet string, args ...string) *exec.Cmd {
	cmd := exec.Command(b.binaryPath, args...)
	cmd.Env = b.buildEnv("MEMANTO_DB="+filepath.Join(dir, "memanto.db"), "MEMANTO_MODELS="+filepath.Join(b.toolsDir, "models", modelSet),
		"MEMANTO_RATE_LIMIT=0")
	return cmd
}

func (b *bench) newMemantoSystem(name, modelSet string) system {
	return system{
		name: name, isMemanto: true, modelSet: modelSet, isSemantic: modelSet != "none",
		newCommand: func(dir string) *exec.Cmd { return b.newMemantoCommand(dir, modelSet) },
		newRememberCall: func(_ int, text string) toolCall {
			return toolCall{"memanto_remember", jsonObject{"agent_id": defaultAgentID, "content": text}}
		},
		newRecallCall: func(query string, limit int) toolCall {
			return toolCall{"memanto_recall", jsonObject{"agent_id": defaultAgentID, "query": query, "limit": limit}}
		},
	}
}

func (b *bench) newLexicalSystem() system { return b.newMemantoSystem("memanto-mcp, no model", "none") }
func (b *bench) newMiniLMSystem() system  { return b.newMemantoSystem("memanto-mcp, MiniLM", "minilm") }

func (b *bench) newMultilingualSystem() system {
	s := b.newMemantoSystem("memanto-mcp, multilingual", "multilingual")
	s.skippedDatasets = []string{obliqaDataset, contractsDataset, hopsDataset, longmemDataset}
	return s
}

// newPythonCommand returns the command for program in the peers' virtual environment, with telemetry and downloads disabled.
func (b *bench) newPythonCommand(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(b.toolsDir, "venv", "bin", program), args...)
	cmd.Dir, cmd.Env = dir, b.buildEnv(
		"HF_HUB_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1", "MEM0_TELEMETRY=False", "ANONYMIZED_TELEMETRY=False", "ORT_DISABLE_TELEMETRY=1",
		"OPENAI_API_KEY=unused", "OPENAI_BASE_URL=http://127.0.0.1:1", // mem0 builds a client even with inference off
		"MCP_MEMORY_BASE_DIR="+dir, "MCP_MEMORY_SQLITE_PATH="+filepath.Join(dir, "memory.db"), "MCP_MEMORY_STORAGE_BACKEND=sqlite_vec",
		"MCP_MEMORY_USE_ONNX=1", "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD=0", "MCP_MDNS_ENABLED=false", "MCP_HTTP_ENABLED=false",
		"MCP_SEMANTIC_DEDUP_ENABLED=false", "MCP_QUALITY_SYSTEM_ENABLED=false", "MCP_BACKUP_ENABLED=false")
	return cmd
}

func (b *bench) newPythonSeeder(peer string) func(string, *corpus) error {
	return func(dir string, c *corpus) error {
		if err := c.writeTextsFile(); err != nil {
			return err
		}
		return runCommand(b.newPythonCommand(dir, "python", filepath.Join(b.sourceDir, "peers", "seed.py"), peer, dir, c.textsFile(), c.vectorsFile()))
	}
}

func (b *bench) listPeers() []system {
	if !b.withPeers {
		return nil
	}
	entity := func(n int, text string) jsonObject {
		return jsonObject{"name": fmt.Sprint("m", n), "entityType": "memory", "observations": []string{text}}
	}
	return []system{{
		name: "server-memory",
		newCommand: func(dir string) *exec.Cmd {
			cmd := exec.Command("node", filepath.Join(b.toolsDir, "node_modules/@modelcontextprotocol/server-memory/dist/index.js"))
			cmd.Env = b.buildEnv("MEMORY_FILE_PATH=" + filepath.Join(dir, "memory.jsonl"))
			return cmd
		},
		newRememberCall: func(n int, text string) toolCall {
			return toolCall{"create_entities", jsonObject{"entities": []jsonObject{entity(n, text)}}}
		},
		newRecallCall: func(query string, _ int) toolCall { return toolCall{"search_nodes", jsonObject{"query": query}} },
		seedStore: func(dir string, c *corpus) error {
			return writeJSONLines(filepath.Join(dir, "memory.jsonl"), len(c.texts), func(n int) jsonObject {
				line := entity(n, c.texts[n])
				line["type"] = "entity"
				return line
			})
		},
	}, {
		name: "mcp-memory-service", isSemantic: true,
		newCommand:      func(dir string) *exec.Cmd { return b.newPythonCommand(dir, "memory", "server") },
		newRememberCall: func(_ int, text string) toolCall { return toolCall{"memory_store", jsonObject{"content": text}} },
		newRecallCall: func(query string, limit int) toolCall {
			return toolCall{"memory_search", jsonObject{"query": query, "limit": limit}}
		},
		seedStore: b.newPythonSeeder("mcp-memory-service"),
	}, {
		name: "mem0", isSemantic: true,
		newCommand: func(dir string) *exec.Cmd {
			return b.newPythonCommand(dir, "python", filepath.Join(b.sourceDir, "peers", "mem0_server.py"), dir)
		},
		newRememberCall: func(_ int, text string) toolCall { return toolCall{"add", jsonObject{"text": text, "limit": 0}} },
		newRecallCall: func(query string, limit int) toolCall {
			return toolCall{"search", jsonObject{"text": query, "limit": limit}}
		},
		seedStore: b.newPythonSeeder("mem0"),
	}}
}

// withHybridSearch returns s, which must be mcp-memory-service, in the search mode that also matches keywords.
func withHybridSearch(s system) system {
	newBaseCall := s.newRecallCall
	s.name += ", hybrid mode"
	s.newRecallCall = func(query string, limit int) toolCall {
		call := newBaseCall(query, limit)
		call.arguments["mode"] = "hybrid"
		return call
	}
	return s
}

// importMemories imports file into the memanto-mcp store in dir, and computes embeddings if s has a model.
func (b *bench) importMemories(s system, dir, file string) error {
	if err := runCommand(b.newMemantoCommand(dir, "none", "import", "--agent", defaultAgentID, file)); err != nil || !s.isSemantic {
		return err
	}
	return runCommand(b.newMemantoCommand(dir, s.modelSet, "reindex"))
}

// runRecall runs query on p. A degraded result is an error, because it would not measure the configuration that the table
// names.
func (s system) runRecall(p *stdioServer, query string, limit int) (string, error) {
	return s.runRecallAsOf(p, query, limit, "")
}

// runRecallAsOf is runRecall with an optional as-of date. Only memanto-mcp receives date: the peers have no as-of read.
func (s system) runRecallAsOf(p *stdioServer, query string, limit int, date string) (string, error) {
	call := s.newRecallCall(query, limit)
	if s.isMemanto && date != "" {
		call.name, call.arguments["as_of_date"] = "memanto_recall_as_of", date
	}
	text, err := p.callTool(call)
	if _, cause, degraded := strings.Cut(text, `"degraded":`); degraded {
		return "", fmt.Errorf("%s returned a degraded result: %s", s.name, cause)
	}
	return text, err
}
