package service

import (
	"fmt"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// LastVersion returns the last version of memoryID in v, or an error if the agent or the memory does not exist.
func LastVersion(v *view.View, memoryID string) (*view.Version, error) {
	if !v.Exists {
		return nil, ErrNoAgent(v.Agent)
	}
	i, ok := v.Last(strings.ToLower(strings.TrimSpace(memoryID)))
	if !ok {
		return nil, apierror.NewWithAdvice(apierror.MemoryNotFound, "Take id and agent_id from a recall hit.", "memory_id %.60q is not in %s.", memoryID, v.Agent)
	}
	return v.Version(i), nil
}

// FormatReviewID returns a review's public id. It includes agent, so that a call can be authorized from the id alone.
func FormatReviewID(agent, id string) string { return agent + "/" + id }

// CanReadQuarantined reports whether c may read the quarantined memories of agent, which requires the erase permission.
func CanReadQuarantined(c auth.Caller, agent string) bool {
	return c.HasPermission(auth.Erase, memory.Scope(agent))
}

// ErrQuarantined returns the error for accessing memoryID while it is in quarantine.
func ErrQuarantined(memoryID string) error {
	return apierror.New(apierror.Forbidden, "memory %s is in quarantine, and cannot be read or changed until an admin has reviewed it.", memoryID)
}

// QuarantineNotice returns a notice that count memories are in quarantine. It reveals nothing else about them.
func QuarantineNotice(count int) string {
	if count == 1 {
		return "1 memory is withheld in quarantine."
	}
	return fmt.Sprintf("%d memories are withheld in quarantine.", count)
}

// The statuses of a write that is pending review.
const (
	Proposed    = "proposed"
	Quarantined = "quarantined"
)

// ResolveMemoryID returns the id of the memory that memoryID or externalID identifies. Exactly one must be set.
func ResolveMemoryID(v *view.View, memoryID, externalID string) (string, error) {
	hash, err := memory.ExternalHash(v.Agent, externalID)
	if err != nil {
		return "", err
	}
	if (hash == "") == (strings.TrimSpace(memoryID) == "") {
		return "", apierror.Invalid("exactly one of memory_id and external_id is required.")
	}
	if i, known := v.External(hash); known {
		return v.Version(i).ID, nil
	}
	if hash != "" && v.Exists {
		return "", apierror.New(apierror.MemoryNotFound, "external_id %.60q is not in %s.", externalID, v.Agent)
	}
	return memoryID, nil
}
