package app

import (
	"errors"
	"io/fs"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
)

// configureClassifier enables an installed NLI classifier for any index, since it runs in process and stores nothing.
func (p *Providers) configureClassifier(models local.ModelDirectory) error {
	classifier, err := models.Open(local.Classifier)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	p.ClassifierModel = classifier.Name
	p.service.ClassifyContradictions, p.service.EnglishClassifier = classifier.Contradicts, *classifier.EnglishOnly
	return nil
}
