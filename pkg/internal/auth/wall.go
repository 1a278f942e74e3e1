package auth

import (
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Wall is an ethical wall: it denies Person access to Scope, regardless of their key or token.
type Wall struct {
	// Person is a principal such as user:jdoe, or a bare name, which matches every principal with that name.
	Person string       `json:"person"`
	Scope  memory.Scope `json:"scope"`
	SetBy  string       `json:"set_by"`
	Since  time.Time    `json:"since"`
	// Seq is the seq of the wall's entry in the admin ledger.
	Seq uint64 `json:"-"`

	person PersonID
}

// WallOf returns the wall that a set_wall entry sets.
func WallOf(e *ledger.Entry) Wall {
	return Wall{Person: e.Person, Scope: memory.Scope(e.Scope), SetBy: e.Principal, Since: e.At, Seq: e.Seq, person: ParsePerson(e.Person)}
}

// Walls holds the data that determines a caller's walls: the stored walls on people, and the keys.
type Walls struct {
	Stored []Wall
	Keys   []Key
}

// Bind returns c with every applicable wall in Deny: its own, those that its key inherits, and those of the people that it acts for.
func (w Walls) Bind(c Caller) Caller {
	people := slices.Concat(ClaimedPeople(c.OnBehalfOf), ClaimedPeople(c.For))
	if !c.Owner { // an owner can read the store directly
		people = append(people, ParsePerson(c.Name))
	}
	c.Deny = union(c.Deny, w.wallsOf(people...))
	return c
}

// WithInheritedWalls returns k with Inherited set to the walls that apply to it besides its own.
func (w Walls) WithInheritedWalls(k Key) Key {
	all := w.ForTenant(TenantOf(k.Scopes...)).wallsOf(k.id())
	k.Inherited = slices.DeleteFunc(all, func(wall memory.Scope) bool { return slices.Contains(k.Deny, wall) })
	return k
}

// wallsOf returns the walls of people. Those of a key include, transitively, the walls of its holders.
func (w Walls) wallsOf(people ...PersonID) (walls []memory.Scope) {
	for next := 0; next < len(people); next++ {
		person := people[next]
		for i := range w.Stored {
			if w.Stored[i].person.Matches(person) {
				walls = union(walls, []memory.Scope{w.Stored[i].Scope})
			}
		}
		for i := range w.Keys {
			if k := &w.Keys[i]; k.id().Matches(person) {
				walls, people = union(walls, k.Deny), union(people, k.holders)
			}
		}
	}
	return walls
}

// KeysBoundTo returns the keys that a wall on person binds, oldest first.
func (w Walls) KeysBoundTo(person string) (bound []Key) {
	isBound := make([]bool, len(w.Keys))
	for people := []PersonID{ParsePerson(person)}; len(people) > 0; people = people[1:] {
		for i := range w.Keys {
			if k := &w.Keys[i]; !isBound[i] && (k.id().Matches(people[0]) || slices.ContainsFunc(k.holders, people[0].Matches)) {
				isBound[i], people = true, append(people, k.id())
			}
		}
	}
	for i := range w.Keys {
		if isBound[i] {
			bound = append(bound, w.Keys[i])
		}
	}
	return bound
}

// KeysCreatedBy returns the keys that person created, directly or through other keys.
func (w Walls) KeysCreatedBy(person string) (created []Key) {
	creators := map[string]bool{}
	for _, k := range w.Keys {
		if creators[k.MadeBy] || SamePerson(person, k.MadeBy) {
			creators["key:"+k.Name] = true
			created = append(created, k)
		}
	}
	return created
}

// union returns a with the missing elements of b appended. It does not modify a.
func union[T comparable](a, b []T) []T {
	a = slices.Clip(a)
	for _, element := range b {
		if !slices.Contains(a, element) {
			a = append(a, element)
		}
	}
	return a
}

// OverlapsWall reports whether wall overlaps the scopes of k.
func (k Key) OverlapsWall(wall memory.Scope) bool {
	open := Principal{Grants: []Grant{{Role: Reader, Scopes: k.Scopes}}}
	return open.CanReadBehind(wall)
}

// MissingWalls returns those of walls that would restrict k and are not in k.Deny.
func (k Key) MissingWalls(walls []memory.Scope) (missing []memory.Scope) {
	for _, wall := range walls {
		if k.OverlapsWall(wall) && !slices.Contains(k.Deny, wall) {
			missing = union(missing, []memory.Scope{wall})
		}
	}
	return missing
}

// CanReadBehind reports whether p may read something that wall would hide.
// A wall covers both the agent with its name and every agent under it.
func (p Principal) CanReadBehind(wall memory.Scope) bool {
	bare := memory.Scope(strings.TrimSuffix(string(wall), ":*"))
	return p.HasPermission(Read, bare) || p.HasPermission(Read, bare+":*")
}
