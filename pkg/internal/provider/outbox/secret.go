package outbox

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// nameSecret is a store's random HMAC key. Every name that Moorcheh sees is derived from an agent id with it, so a matter's name
// cannot be guessed from its scope, and two stores that share an API key do not collide.
type nameSecret string

const nameHashBytes = 12

func readNameSecret(ctx context.Context, store Store) (secret nameSecret, err error) {
	err = retry.WriteConflict.On(ctx, ledger.ErrConflict, func() error {
		n, err := readRecord[nameSecret](ctx, store, "moorcheh-secret")
		if err == nil && n.value == "" {
			n.value = nameSecret(rand.Text())
			err = n.save(ctx)
		}
		secret = n.value
		return err
	})
	return secret, err
}

func (n nameSecret) hashName(kind, value string) string {
	mac := hmac.New(sha256.New, []byte(n))
	mac.Write([]byte(kind + " " + value))
	return hex.EncodeToString(mac.Sum(nil)[:nameHashBytes])
}

// namespace returns the namespace of agent's tenant. Agents whose ids have no tenant share one namespace.
func (n nameSecret) namespace(agent string) string {
	tenant := ""
	if segments := strings.Split(agent, ":"); len(segments) == 3 {
		tenant = segments[0]
	}
	return "memanto-" + n.hashName("tenant", tenant)
}

func (n nameSecret) workspace(agent string) string {
	return n.hashName("workspace", agent[:strings.LastIndexByte(agent, ':')+1])
}

func (n nameSecret) scope(agent string) string { return n.hashName("agent", agent) }

func documentID(scope string, seq uint64) string { return scope + "-" + strconv.FormatUint(seq, 10) }

func parseDocumentID(id string) (scope string, seq uint64, ok bool) {
	scope, digits, _ := strings.Cut(id, "-")
	seq, err := strconv.ParseUint(digits, 10, 64)
	return scope, seq, err == nil && len(scope) == hex.EncodedLen(nameHashBytes)
}
