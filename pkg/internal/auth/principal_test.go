package auth

import (
	"fmt"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func TestHasPermission(t *testing.T) {
	type scopes = []memory.Scope
	for _, c := range []struct {
		role        Role
		allow, deny scopes
		right       Permission
		target      memory.Scope
		some, all   bool
	}{
		{Reader, scopes{"a:*"}, nil, Read, "a:m:u", true, true},
		{Reader, scopes{"a:*"}, nil, Write, "a:m:u", false, false},
		{Writer, scopes{"a:*"}, nil, Erase, "a:m:u", false, false},
		{Auditor, scopes{"a:*"}, nil, Read, "a:m:u", false, false},
		{Admin, scopes{"*"}, nil, Operate, "a:m:u", false, false},
		{Operator, scopes{"a:*"}, nil, Operate, "a:m:*", true, true},
		{"unknown", scopes{"*"}, nil, Read, "a:m:u", false, false},
		{Reader, scopes{"a:*"}, nil, Read, "ab:m:u", false, false},
		{Reader, scopes{"a:m-47:*"}, nil, Read, "a:m-4711:u", false, false},
		{Reader, scopes{"a:m:u"}, nil, Read, "a:m:*", true, false},
		{Reader, scopes{"a:m:u"}, scopes{"a:m:u"}, Read, "a:m:*", false, false},
		{Reader, scopes{"a:*"}, scopes{"a:m:u"}, Read, "a:m:*", true, false},
		{Reader, scopes{"a:*"}, scopes{"a:m:*"}, Read, "a:m:u", false, false},
		{Reader, scopes{"a:*"}, scopes{"a:m:*"}, Read, "a:m", false, false},
		{Reader, scopes{"a:*"}, scopes{"a:m"}, Read, "a:m:u", false, false},
		{Reader, scopes{"a:*"}, scopes{"a:m:*"}, Read, "a:m2:u", true, true},
		{Reader, scopes{"a:*"}, scopes{"a:m:*"}, Read, "a:*", true, false},
		{Reader, nil, nil, Read, "a:m:u", false, false},
	} {
		t.Run(fmt.Sprint(c.role, c.allow, " deny ", c.deny, " ", c.right.Name(), " ", c.target), func(t *testing.T) {
			p := Principal{Grants: []Grant{{Role: c.role, Scopes: c.allow}}, Deny: c.deny}
			if some, all := p.HasPermission(c.right, c.target), p.HasPermissionOnAll(c.right, c.target); some != c.some || all != c.all {
				t.Errorf("%+v: HasPermission = %v, HasPermissionOnAll = %v", c, some, all)
			}
		})
	}
}
