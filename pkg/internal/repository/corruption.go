package repository

import (
	"errors"
	"fmt"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// CorruptionError reports that one ledger cannot be read. Other ledgers are unaffected.
type CorruptionError struct {
	Agent string
	Cause error
}

func (d *CorruptionError) Error() string { return d.Agent + ": " + d.Cause.Error() }

func (d *CorruptionError) Unwrap() error { return d.Cause }

func wrapCorruption(agent string, err error) error {
	if errors.Is(err, view.ErrBrokenChain) || ledger.IsUnreadable(err) {
		return &CorruptionError{Agent: agent, Cause: err}
	}
	return err
}

// CorruptionErrors lists the ledgers that an operation had to skip.
type CorruptionErrors []*CorruptionError

// CorruptionErrorsIn returns err as a list of one if it reports corruption of agent's ledger, and otherwise nil.
func CorruptionErrorsIn(agent string, err error) CorruptionErrors {
	if corruption, ok := errors.AsType[*CorruptionError](wrapCorruption(agent, err)); ok {
		return CorruptionErrors{corruption}
	}
	return nil
}

// Agents returns the names of the corrupt ledgers.
func (ds CorruptionErrors) Agents() (names []string) {
	for _, d := range ds {
		names = append(names, d.Agent)
	}
	return names
}

// Summary returns a message that names the unreadable ledgers and the remedy, or "" if there are none.
func (ds CorruptionErrors) Summary() string {
	const maxNamed = 3
	if len(ds) == 0 {
		return ""
	}
	subject := "ledger of " + ds[0].Agent + " is"
	if len(ds) > 1 {
		subject = "ledgers of " + strings.Join(ds[:min(len(ds), maxNamed)].Agents(), ", ")
		if len(ds) > maxNamed {
			subject += fmt.Sprintf(" and %d more", len(ds)-maxNamed)
		}
		subject += " are"
	}
	if errors.Is(ds[0], ledger.ErrNewerFormat) {
		return "The " + subject + " from a newer release, and could not be read. Upgrade memanto-mcp."
	}
	return "The " + subject + " damaged, and could not be read. Ask an operator to run memanto-mcp verify."
}

// Err returns the error for an operation that needs every ledger, or nil if none is corrupt.
func (ds CorruptionErrors) Err() error {
	if len(ds) == 0 {
		return nil
	}
	return &apierror.Error{Code: apierror.Unavailable, Message: ds.Summary(), Cause: ds[0]}
}
