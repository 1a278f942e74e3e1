package moorcheh

import (
	"context"
	"net/http"
)

// DefaultModel is always sent explicitly, because the service's own default has been outdated.
const DefaultModel = "anthropic.claude-sonnet-4-6"

// Generator generates text in Moorcheh's direct mode, which performs no search.
type Generator struct {
	Client *Client
	Model  string
}

// Generate returns the model's response to prompt, with instructions as the header prompt.
func (g Generator) Generate(ctx context.Context, instructions, prompt string) (string, error) {
	var response struct {
		Answer string `json:"answer"`
	}
	err := g.Client.call(ctx, http.MethodPost, "/answer", struct {
		Namespace    string     `json:"namespace"`
		Query        string     `json:"query"`
		Model        string     `json:"ai_model"`
		ChatHistory  []struct{} `json:"chat_history"`
		Temperature  float64    `json:"temperature"`
		HeaderPrompt string     `json:"header_prompt"`
		FooterPrompt string     `json:"footer_prompt"`
	}{Query: prompt, Model: g.Model, ChatHistory: []struct{}{}, HeaderPrompt: instructions}, &response)
	return response.Answer, err
}
