package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// serverName is the name of this server's entry in every host's configuration.
const serverName = "memanto"

// Add returns the configuration file with an entry that runs command with env. All other bytes are preserved, including comments and
// members that the user added to the entry.
func (h Host) Add(file []byte, command string, env map[string]string) ([]byte, error) {
	text := bytes.TrimPrefix(file, []byte("\ufeff"))
	bom := file[:len(file)-len(text)]
	root, err := hujson.Parse(text)
	if err != nil { // a file with no value may still contain comments
		blank, blankErr := hujson.Parse(append(bytes.Clone(text), "{}\n"...))
		if root = blank; blankErr != nil {
			return nil, fmt.Errorf("it is not valid JSON: %w", err)
		}
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it is not a JSON object")
	}
	e := editor{object: top, newline: "\n", indentUnit: "  "}
	if bytes.Contains(text, []byte("\r\n")) {
		e.newline = "\r\n"
	}
	if len(top.Members) > 0 {
		if before := string(top.Members[0].Name.BeforeExtra); strings.Contains(before, "\n") {
			e.indentUnit = before[strings.LastIndex(before, "\n")+1:]
		}
	}
	var editErr error
	entry := e.child(h.Section, &editErr).child(serverName, &editErr)
	if err := entry.checkCompatible(command, env); err != nil {
		return nil, err
	}
	if h.needsType {
		entry.set("type", hujson.String("stdio"))
	}
	entry.set("command", hujson.String(command))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entry.child("env", &editErr).set(name, hujson.String(env[name]))
	}
	return append(bytes.Clone(bom), root.Pack()...), editErr
}

// storeVariables lists the variables that each select a store.
var storeVariables = []string{"MEMANTO_DB", "MEMANTO_TABLE", "MEMANTO_URL"}

// checkCompatible returns an error if the entry's existing members would break the server or select another store.
func (e editor) checkCompatible(command string, env map[string]string) error {
	if e.find("url") != nil {
		return fmt.Errorf("it already has a remote server named %s; remove or rename that first", serverName)
	}
	if old, args := e.find("command"), e.find("args"); old != nil && args != nil {
		program, _ := old.Value.(hujson.Literal)
		list, _ := args.Value.(*hujson.Array)
		if list != nil && len(list.Elements) > 0 && filepath.Base(program.String()) != filepath.Base(command) {
			return fmt.Errorf("its server named %s starts another program; remove or rename that first", serverName)
		}
	}
	if e.find("env") == nil || !slices.ContainsFunc(storeVariables, func(name string) bool { return env[name] != "" }) {
		return nil
	}
	for _, name := range storeVariables {
		if env[name] == "" && e.child("env", new(error)).find(name) != nil {
			return fmt.Errorf("its server named %s uses another store; remove %s from its \"env\" first", serverName, name)
		}
	}
	return nil
}

// editor modifies one JSON object, following the file's indentation and line endings.
type editor struct {
	object                      *hujson.Object
	newline, indent, indentUnit string
}

// find returns the last member called name, which is the one that hosts read, or nil.
func (e editor) find(name string) *hujson.Value {
	for i := range slices.Backward(e.object.Members) {
		if member := &e.object.Members[i]; member.Name.Value.(hujson.Literal).String() == name {
			return &member.Value
		}
	}
	return nil
}

// child returns an editor for the member name, which it adds if missing. If the member is not an object, it sets *editErr and returns
// an editor of a detached object.
func (e editor) child(name string, editErr *error) editor {
	if e.find(name) == nil {
		e.set(name, &hujson.Object{})
	}
	object, ok := e.find(name).Value.(*hujson.Object)
	if !ok {
		object, *editErr = &hujson.Object{}, fmt.Errorf("its %q is not an object", name)
	}
	return editor{object, e.newline, e.indent + e.indentUnit, e.indentUnit}
}

func (e editor) set(name string, value hujson.ValueTrimmed) {
	if existing := e.find(name); existing != nil {
		existing.Value = value
		return
	}
	// Text after the last member, such as its comment, stays before the new member.
	trailing := strings.TrimRight(string(e.object.AfterExtra), " \t\r\n")
	e.object.Members = append(e.object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: hujson.Extra(trailing + e.newline + e.indent + e.indentUnit), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value},
	})
	e.object.AfterExtra = hujson.Extra(e.newline + e.indent)
}
