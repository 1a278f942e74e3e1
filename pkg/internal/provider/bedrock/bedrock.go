// Package bedrock embeds and generates text with Amazon Bedrock, in the customer's own AWS account. [New] returns a [Model], whose
// errors are of type *remote.Failure.
package bedrock

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

// The default models. Neither routes a request out of the caller's region, so some regions do not serve the generator.
const (
	DefaultEmbedder  = "amazon.titan-embed-text-v2:0"
	DefaultGenerator = "amazon.nova-lite-v1:0"
)

const (
	provider       = "Amazon Bedrock"
	dimensions     = 512
	maxConcurrency = 8    // Titan accepts one text per call
	maxTokens      = 2000 // a reasoning model uses most of these before it answers

	// throttleTimeout is longer than the window of a per-minute quota.
	throttleTimeout = 90 * time.Second
)

// Model is one Bedrock model.
type Model struct {
	id     string
	client *bedrockruntime.Client

	rejectsTemperature atomic.Bool
}

// New returns a client for the model or inference profile id.
func New(config aws.Config, id string) *Model {
	return &Model{id: id, client: bedrockruntime.NewFromConfig(config)}
}

// BatchSize returns a small batch size, to limit the quota that an interruption wastes: each text costs one request.
func (m *Model) BatchSize() int { return maxConcurrency }

// Embed returns one vector for each of texts, in order. The model must accept the request format of Titan Text Embeddings V2.
func (m *Model) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrency)
	for i, text := range texts {
		group.Go(func() (err error) {
			vectors[i], err = m.embedWithRetry(ctx, text)
			return err
		})
	}
	return vectors, group.Wait()
}

// embedWithRetry retries text while Bedrock throttles, so that the rest of its batch is not billed twice.
func (m *Model) embedWithRetry(ctx context.Context, text string) ([]float32, error) {
	var throttled error
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = 100*time.Millisecond, 10*time.Second
	vector, err := backoff.Retry(ctx, func() ([]float32, error) {
		vector, err := m.embed(ctx, text)
		if remote.CauseOf(err) != remote.RateLimited {
			return vector, backoff.Permanent(err)
		}
		throttled = err
		return nil, err
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(throttleTimeout))
	switch {
	case err == nil || ctx.Err() == nil:
		return vector, err
	case throttled != nil:
		return nil, throttled
	}
	return nil, remote.WrapTransportError(provider, ctx.Err())
}

func (m *Model) embed(ctx context.Context, text string) ([]float32, error) {
	body, err := json.Marshal(struct {
		InputText  string `json:"inputText"`
		Dimensions int    `json:"dimensions"`
	}{text, dimensions})
	if err != nil {
		return nil, err
	}
	out, err := m.client.InvokeModel(ctx, &bedrockruntime.InvokeModelInput{ModelId: &m.id, ContentType: new("application/json"), Body: body})
	if err != nil {
		return nil, m.wrapError(err)
	}
	var response struct {
		Embedding []float32 `json:"embedding"`
	}
	if json.Unmarshal(out.Body, &response) != nil || len(response.Embedding) == 0 {
		return nil, &remote.Failure{Provider: provider, Cause: remote.MalformedResponse}
	}
	return response.Embedding, nil
}

// Generate returns the model's response to prompt, using the Converse API. A truncated response is an error.
func (m *Model) Generate(ctx context.Context, instructions, prompt string) (string, error) {
	request := &bedrockruntime.ConverseInput{
		ModelId: &m.id,
		System:  []types.SystemContentBlock{&types.SystemContentBlockMemberText{Value: instructions}},
		Messages: []types.Message{{
			Role:    types.ConversationRoleUser,
			Content: []types.ContentBlock{&types.ContentBlockMemberText{Value: prompt}},
		}},
		InferenceConfig: &types.InferenceConfiguration{MaxTokens: new(int32(maxTokens))},
	}
	out, err := m.converse(ctx, request)
	if err != nil {
		return "", m.wrapError(err)
	}
	if out.StopReason != "" && out.StopReason != types.StopReasonEndTurn {
		return "", &remote.Failure{Provider: provider, Cause: remote.Truncated}
	}
	var output strings.Builder
	if message, ok := out.Output.(*types.ConverseOutputMemberMessage); ok {
		for _, block := range message.Value.Content {
			if text, ok := block.(*types.ContentBlockMemberText); ok {
				output.WriteString(text.Value)
			}
		}
	}
	return output.String(), nil
}

// converse sends request with temperature 0, or without it if the model rejects the parameter, as newer Claude models do.
func (m *Model) converse(ctx context.Context, request *bedrockruntime.ConverseInput) (*bedrockruntime.ConverseOutput, error) {
	if !m.rejectsTemperature.Load() {
		request.InferenceConfig.Temperature = new(float32(0))
		out, err := m.client.Converse(ctx, request)
		if _, invalid := errors.AsType[*types.ValidationException](err); !invalid {
			return out, err
		}
		request.InferenceConfig.Temperature = nil
	}
	out, err := m.client.Converse(ctx, request)
	if err == nil {
		m.rejectsTemperature.Store(true)
	}
	return out, err
}
