package memorytool

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

const (
	root         = memory.FilesRoot
	maxPathChars = 200
)

// tree is an agent's files at one read time. A file is an artifact whose source is its path, since updates preserve the
// source. A directory exists while it contains a file.
type tree struct {
	v     *view.View
	files map[string]*view.Version
	// quarantined has the paths of the files that a quarantine hides.
	quarantined []string
	// shown has the files whose text or name is in the reply.
	shown []*view.Version

	rules   memory.Rules
	now     memory.Instant
	entries []*ledger.Entry
}

func newTree(v *view.View, at view.ReadTime) *tree {
	t := &tree{v: v, files: map[string]*view.Version{}}
	for i := range v.Len() {
		version := v.Version(i)
		switch {
		case !version.IsFile() || version.Content == "" || v.Status(i, at) != view.Current:
		case v.IsVisible(i):
			t.add(version)
		default:
			t.quarantined = append(t.quarantined, version.Source)
		}
	}
	return t
}

// add puts a file at its path. A reinstatement or a rollback can bring back a file whose path was reused.
// The newer memory then keeps the path, and the older gets one with its id, so that neither hides the other.
func (t *tree) add(file *view.Version) {
	other := t.files[file.Source]
	if other == nil {
		t.files[file.Source] = file
		return
	}
	if file.ID < other.ID {
		file, other = other, file
	}
	suffix := ".conflict-" + other.ID
	t.files[file.Source], t.files[fmt.Sprintf("%.*s%s", maxPathChars-len(suffix), other.Source, suffix)] = file, other
}

func isUnder(name, directory string) bool { return strings.HasPrefix(name, directory+"/") }

// parsePath returns a path in the form in which it is stored.
func parsePath(given string) (string, error) {
	name := path.Clean(given)
	switch {
	case given != root && !isUnder(given, root):
		return "", apierror.Invalid("Path must start with /memories, got: %.200s", given)
	case slices.Contains(strings.Split(given, "/"), ".."):
		return "", apierror.Invalid("Path %.200s has .. in it. Pass the whole path, inside /memories.", given)
	case strings.ContainsFunc(name, unicode.IsControl):
		return "", apierror.Invalid("Path %.200q has a control character in it.", given)
	case utf8.RuneCountInString(given) > maxPathChars: // results repeat the path as it was given
		return "", apierror.Invalid("A path has at most %d characters. Choose a shorter one.", maxPathChars)
	}
	return name, nil
}

// listUnder returns the file name, or the files in the directory name, sorted.
func (t *tree) listUnder(name string) []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(t.files)), func(file string) bool { return file != name && !isUnder(file, name) })
	slices.SortFunc(names, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
	return names
}

func (t *tree) exists(name string) bool { return name == root || len(t.listUnder(name)) > 0 }

// open returns the file at the path given.
func (t *tree) open(given string) (*view.Version, error) {
	name, err := parsePath(given)
	switch {
	case err != nil:
		return nil, err
	case t.files[name] != nil:
		return t.files[name], nil
	case t.exists(name):
		return nil, apierror.Invalid("The path %s is a directory, not a file.", given)
	}
	return nil, apierror.Invalid("The path %s does not exist. Please provide a valid path.", given)
}

// resolveUnused parses given, and checks that a file or directory can be created there.
func (t *tree) resolveUnused(given string) (string, error) {
	name, err := parsePath(given)
	if err != nil {
		return "", err
	}
	if t.exists(name) {
		return "", apierror.Invalid("The path %s already exists.", given)
	}
	overlaps := func(hidden string) bool { return hidden == name || isUnder(hidden, name) || isUnder(name, hidden) }
	if slices.ContainsFunc(t.quarantined, overlaps) {
		return "", apierror.Invalid("The path %s is used by a file that is in quarantine until an admin has reviewed it. Choose another path.", given)
	}
	for parent := path.Dir(name); parent != root; parent = path.Dir(parent) {
		if t.files[parent] != nil {
			return "", apierror.Invalid("The path %s is a file, so nothing can be inside it.", parent)
		}
	}
	return name, nil
}

// emptyFileMarker is prepended to a blank file, since a memory cannot be blank. A file of only such markers gets one more.
const emptyFileMarker = "(empty file)"

func isBlank(text string) bool {
	return strings.TrimSpace(strings.ReplaceAll(text, emptyFileMarker, "")) == ""
}

func fileText(file *view.Version) string {
	if isBlank(file.Content) {
		return strings.TrimPrefix(file.Content, emptyFileMarker)
	}
	return file.Content
}

// putFile adds the entries that store text at name. file is the existing version, or nil for a new file.
func (t *tree) putFile(file *view.Version, name, text string) error {
	if isBlank(text) {
		text = emptyFileMarker + text
	}
	if length := utf8.RuneCountInString(text); length > memory.MaxContentChars {
		return apierror.Invalid("%s would have %d characters, and a file has at most %d. Shorten it, or split it into several files.",
			name, length, memory.MaxContentChars)
	}
	if _, err := t.rules.Secrets.Check(name, text); err != nil {
		return err
	}
	draft := memory.Draft{Content: text, Title: name, Source: name, Type: "artifact"}
	if file != nil {
		return t.updateFile(file, draft, false)
	}
	fields, err := t.rules.New(draft)
	if err == nil {
		t.entries = append(t.entries, fields.Entry(ledger.Remember, memory.NewID(t.now), 1))
	}
	return err
}

// updateFile adds the entries that apply draft to file from now on, or that retract it.
func (t *tree) updateFile(file *view.Version, draft memory.Draft, isRetraction bool) error {
	current := t.v.Timeline(file.ID, t.now)
	change := timeline.Change{
		Given: draft.GivenFields(), Now: memory.DateOf(t.now.Time().In(t.rules.Zone)), Retract: isRetraction, LaterPeriods: timeline.Replace,
	}
	if !isRetraction {
		change.Given |= memory.ContentFields | memory.FieldValidTo
		draft.ValidTo = "none"
	}
	var err error
	if change.Values, err = t.rules.Revise(file.Fields, draft); err != nil {
		return err
	}
	_, versions, err := write.ApplyChange(current, change)
	t.entries = append(t.entries, timeline.Entries(file.ID, versions, "")...)
	return err
}
