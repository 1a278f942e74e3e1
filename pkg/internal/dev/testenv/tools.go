//go:build withtools

package testenv

// HasTools says that `make test` is running, which has installed Node, Python, a browser and the models.
const HasTools = true
