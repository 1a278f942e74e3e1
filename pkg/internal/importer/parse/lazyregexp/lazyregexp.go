// Package lazyregexp compiles regular expressions on first use.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New compiles expression on first use, to keep start-up fast.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
