package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth/secret"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/bedrock"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/openai"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/outbox"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/semantic"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/answer"
)

// Providers holds the semantic index, the generator and the local models that the environment selects.
type Providers struct {
	// IndexName and AnswerName are MEMANTO_INDEX and MEMANTO_ANSWER, with auto resolved.
	IndexName, AnswerName string
	// The names of the models in use, or "".
	EmbedModel, AnswerModel, RerankModel, ClassifierModel string
	// Index is nil if IndexName is none. Moorcheh is nil if that service is not configured.
	Index    outbox.Index
	Moorcheh *moorcheh.Client
	// Prefix is the id prefix of the agents that may be indexed. A store can contain other tenants, whose text must not be sent to
	// this tenant's provider.
	Prefix string

	store   ledger.Store
	env     config.Variables
	service service.Providers
	// enqueueSync schedules agent for indexing.
	enqueueSync func(agent string)
}

// NewProviders builds the providers that opts.Env selects. It makes no request and loads no model.
func NewProviders(ctx context.Context, opts Options) (p *Providers, err error) {
	p = &Providers{store: opts.Store, env: opts.Env, enqueueSync: func(string) {}}
	if tenant, ok := memory.ParseTenant(p.env.Tenant); ok {
		p.Prefix = tenant + ":"
	}
	if p.IndexName, err = p.parseChoice("MEMANTO_INDEX", "auto", "none", "moorcheh", "local", "bedrock", "openai"); err != nil {
		return nil, err
	}
	if p.AnswerName, err = p.parseChoice("MEMANTO_ANSWER", "auto", "none", "moorcheh", "bedrock", "openai"); err != nil {
		return nil, err
	}
	if p.Moorcheh, err = NewMoorcheh(ctx, p.env); err != nil {
		return nil, err
	}
	if err := p.configureIndex(ctx, local.ModelDirectory(opts.ModelDir)); err != nil {
		return nil, fmt.Errorf("MEMANTO_INDEX=%s: %w", p.IndexName, err)
	}
	if err := p.configureClassifier(local.ModelDirectory(opts.ModelDir)); err != nil {
		return nil, err
	}
	if err := p.configureGenerator(ctx); err != nil {
		return nil, fmt.Errorf("MEMANTO_ANSWER=%s: %w", p.AnswerName, err)
	}
	return p, nil
}

// parseChoice returns the value of the variable name, which must be in allowed and defaults to allowed[0].
func (p *Providers) parseChoice(name string, allowed ...string) (string, error) {
	value := cmp.Or(strings.ToLower(p.env.Get(name)), allowed[0])
	if !slices.Contains(allowed, value) {
		return "", fmt.Errorf("%s %q must be one of %s", name, p.env.Get(name), strings.Join(allowed, ", "))
	}
	return value, nil
}

var errNoMoorcheh = errors.New("set MOORCHEH_API_KEY or MOORCHEH_SECRET_ARN, or MOORCHEH_BASE_URL for a server that takes no key")

func (p *Providers) configureIndex(ctx context.Context, models local.ModelDirectory) error {
	if p.IndexName == "auto" {
		p.IndexName = "local"
		if p.env.MoorchehKey+p.env.MoorchehSecret != "" {
			p.IndexName = "moorcheh"
		} else if _, err := models.Installed(local.Embedder); errors.Is(err, fs.ErrNotExist) {
			p.IndexName = "none"
		}
	}
	switch p.EmbedModel = p.env.EmbedModel; p.IndexName {
	case "none":
		p.EmbedModel = ""
		return nil
	case "moorcheh":
		if p.Moorcheh == nil {
			return errNoMoorcheh
		}
		mirror := outbox.NewMirror(p.store, p.Moorcheh)
		p.Index, p.EmbedModel, p.service.Semantic = mirror, "", semantic.Moorcheh{Mirror: mirror}.Score
	default:
		space, err := p.newVectorSpace(ctx, models)
		if err != nil {
			return err
		}
		onLag := func(agent string) { p.enqueueSync(agent) }
		vectors := &semantic.Vectors{Vectors: &outbox.Vectors{Store: p.store, Space: space}, InProcess: p.IndexName == "local", OnLag: onLag}
		p.Index, p.service.Semantic = vectors.Vectors, vectors.Score
		p.service.SemanticInProcess = vectors.InProcess
	}
	reranker, err := models.Open(local.Reranker)
	if err == nil {
		p.RerankModel, p.service.Rerank = reranker.Name, reranker.Score
		p.service.EnglishRerank = *reranker.EnglishOnly
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *Providers) newVectorSpace(ctx context.Context, models local.ModelDirectory) (*vector.Space, error) {
	switch p.IndexName {
	case "bedrock":
		p.EmbedModel = cmp.Or(p.EmbedModel, bedrock.DefaultEmbedder)
		model, err := newBedrock(ctx, p.EmbedModel)
		return &vector.Space{Name: "bedrock:" + p.EmbedModel, Embedder: model}, err
	case "openai":
		model, err := p.newOpenAI("MEMANTO_EMBED_MODEL")
		return &vector.Space{Name: "openai:" + p.EmbedModel, Embedder: model}, err
	}
	local, err := models.Open(local.Embedder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no model is installed; run memanto-mcp model pull")
	} else if err != nil {
		return nil, err
	}
	p.EmbedModel = local.Name
	return local.Space(), nil
}

func (p *Providers) configureGenerator(ctx context.Context) (err error) {
	if p.AnswerName == "auto" {
		// By default, an answer sends text only to the provider that the index already uses.
		if p.AnswerName = "none"; p.IndexName == "moorcheh" {
			p.AnswerName = "moorcheh"
		}
	}
	switch modelName := p.env.AnswerModel; p.AnswerName {
	case "moorcheh":
		if p.Moorcheh == nil {
			return errNoMoorcheh
		}
		p.AnswerModel = cmp.Or(modelName, moorcheh.DefaultModel)
		p.service.Generator = keyedGenerator{moorcheh.Generator{Client: p.Moorcheh, Model: p.AnswerModel}}
	case "bedrock":
		p.AnswerModel = cmp.Or(modelName, bedrock.DefaultGenerator)
		p.service.Generator, err = newBedrock(ctx, p.AnswerModel)
	case "openai":
		p.AnswerModel = modelName
		p.service.Generator, err = p.newOpenAI("MEMANTO_ANSWER_MODEL")
	}
	return err
}

// Generator returns the answer generator, or nil.
func (p *Providers) Generator() answer.Generator { return p.service.Generator }

// keyedGenerator returns answer.ErrNoGenerator until the stack's secret contains a key.
type keyedGenerator struct{ moorcheh.Generator }

func (g keyedGenerator) Generate(ctx context.Context, instructions, prompt string) (string, error) {
	switch err := g.Client.Ready(ctx); {
	case errors.Is(err, moorcheh.ErrNoKey):
		return "", answer.ErrNoGenerator
	case err != nil:
		return "", moorcheh.ErrKeyUnreadable
	}
	return g.Generator.Generate(ctx, instructions, prompt)
}

// newOpenAI returns the model that modelVariable names. There is no default URL, so text is sent only to an address that was
// configured.
func (p *Providers) newOpenAI(modelVariable string) (*openai.Model, error) {
	if p.env.Get(modelVariable) == "" || p.env.OpenAIURL == "" {
		return nil, fmt.Errorf("set %s and OPENAI_BASE_URL, such as http://localhost:11434/v1 for Ollama", modelVariable)
	}
	model, err := openai.New(p.env.OpenAIURL, p.env.OpenAIKey, p.env.Get(modelVariable))
	if err != nil {
		return nil, fmt.Errorf("OPENAI_BASE_URL %w", err)
	}
	return model, nil
}

func newBedrock(ctx context.Context, model string) (*bedrock.Model, error) {
	cfg, err := awsconfig.LoadDefaultConfig(ctx)
	if err == nil && cfg.Region == "" {
		err = errors.New("set AWS_REGION")
	}
	return bedrock.New(cfg, model), err
}

// NewMoorcheh returns the client that the MOORCHEH_ variables describe, or nil if none is set.
func NewMoorcheh(ctx context.Context, env config.Variables) (*moorcheh.Client, error) {
	static, arn, base := env.MoorchehKey, env.MoorchehSecret, env.MoorchehURL
	if static+arn+base == "" {
		return nil, nil
	}
	key := moorcheh.StaticKey(static)
	if static == "" && arn != "" {
		cfg, err := awsconfig.LoadDefaultConfig(ctx)
		if err != nil {
			return nil, fmt.Errorf("MOORCHEH_SECRET_ARN: %w", err)
		}
		key = newSecretKeySource(cfg, arn)
	}
	client, err := moorcheh.New(base, key)
	if err != nil {
		return nil, fmt.Errorf("MOORCHEH_BASE_URL %w", err)
	}
	return client, nil
}

// newSecretKeySource reads the key from the secret arn. It invalidates its cache when Moorcheh rejects the key, at most once a second.
func newSecretKeySource(cfg aws.Config, arn string) moorcheh.KeySource {
	var mu sync.Mutex
	var invalidatedAt time.Time
	cached := secret.New(cfg, arn)
	return func(ctx context.Context, refresh bool) (string, error) {
		mu.Lock()
		if refresh && time.Since(invalidatedAt) > time.Second {
			cached, invalidatedAt = secret.New(cfg, arn), time.Now()
		}
		value := cached
		mu.Unlock()
		switch key, err := value.Get(ctx); {
		case err != nil:
			return "", fmt.Errorf("%w: %w", moorcheh.ErrKeyUnreadable, err)
		case key == "":
			return "", moorcheh.ErrNoKey
		default:
			return key, nil
		}
	}
}
