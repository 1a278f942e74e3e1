// Package openai embeds and generates text at any OpenAI-compatible endpoint, such as Ollama or llama.cpp. [New] returns a [Model],
// whose errors are of type *remote.Failure.
package openai

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

const (
	provider  = "The OpenAI-compatible endpoint"
	batchSize = 64
	maxTokens = 2000 // a reasoning model uses most of these before it answers
)

// Model is one model at one endpoint.
type Model struct {
	name         string
	header       http.Header
	endpoint     *remote.Endpoint
	maxBatchSize atomic.Int64 // the largest batch that the server is known to accept
}

// New returns a client for the model name at baseURL. key may be "" for a local server.
func New(baseURL, key, name string) (*Model, error) {
	endpoint, err := remote.NewEndpoint(provider, baseURL)
	if err != nil {
		return nil, err
	}
	m := &Model{name: name, header: http.Header{}, endpoint: endpoint}
	m.maxBatchSize.Store(batchSize)
	if key != "" {
		m.header.Set("Authorization", "Bearer "+key)
	}
	return m, nil
}

// Embed returns one vector for each of texts, in order. Servers reject an oversized batch with 400, 413 or 422, so any rejected batch
// is retried at half the size.
func (m *Model) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, 0, len(texts))
	size := int(m.maxBatchSize.Load())
	for len(texts) > 0 {
		batch := texts[:min(size, len(texts))]
		embedded, err := m.embed(ctx, batch)
		if remote.CauseOf(err) == remote.Rejected && len(batch) > 1 {
			size = (len(batch) + 1) / 2
			continue
		}
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, embedded...)
		texts = texts[len(batch):]
	}
	m.maxBatchSize.Store(int64(size))
	return vectors, nil
}

func (m *Model) embed(ctx context.Context, batch []string) ([][]float32, error) {
	var response struct {
		Data []struct {
			Index     int       `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	err := m.endpoint.Call(ctx, remote.Request{Path: "/embeddings", Header: m.header, Body: struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}{m.name, batch}}, &response)
	if err != nil {
		return nil, err
	}
	ordered := make([][]float32, len(batch))
	for _, item := range response.Data {
		if item.Index >= 0 && item.Index < len(ordered) {
			ordered[item.Index] = item.Embedding
		}
	}
	if slices.ContainsFunc(ordered, func(v []float32) bool { return len(v) == 0 }) {
		return nil, &remote.Failure{Provider: provider, Cause: remote.MalformedResponse}
	}
	return ordered, nil
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatRequest struct {
	Model       string    `json:"model"`
	Messages    []message `json:"messages"`
	Temperature *float64  `json:"temperature,omitempty"`
	MaxTokens   int       `json:"max_tokens,omitempty"`
}

// Generate returns the model's response to prompt. A truncated response is an error.
func (m *Model) Generate(ctx context.Context, instructions, prompt string) (string, error) {
	var response struct {
		Choices []struct {
			Message message `json:"message"`
			Finish  string  `json:"finish_reason"`
		} `json:"choices"`
	}
	chat := &chatRequest{m.name, []message{{"system", instructions}, {"user", prompt}}, new(0.0), maxTokens}
	request := remote.Request{Path: "/chat/completions", Header: m.header, Body: chat}
	err := m.endpoint.Call(ctx, request, &response)
	if remote.CauseOf(err) == remote.Rejected {
		// Reasoning models reject both parameters.
		chat.Temperature, chat.MaxTokens = nil, 0
		err = m.endpoint.Call(ctx, request, &response)
	}
	if err != nil {
		return "", err
	}
	if len(response.Choices) == 0 {
		return "", &remote.Failure{Provider: provider, Cause: remote.MalformedResponse}
	}
	choice := response.Choices[0]
	if choice.Finish == "length" || choice.Finish == "content_filter" {
		return "", &remote.Failure{Provider: provider, Cause: remote.Truncated}
	}
	return choice.Message.Content, nil
}
