// Package answer generates an answer to a question from given memories. [Write] prompts a [Generator], and removes from
// the reply any citation or quotation that the sources do not support.
package answer
