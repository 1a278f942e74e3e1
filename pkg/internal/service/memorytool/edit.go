package memorytool

import (
	"slices"
	"strconv"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func (t *tree) create(in *toolInput) (string, error) {
	name, err := t.resolveUnused(in.Path)
	if err != nil {
		return "", err
	}
	if in.FileText == nil {
		return "", apierror.Invalid("create needs file_text.")
	}
	return "File created successfully at: " + in.Path, t.putFile(nil, name, *in.FileText)
}

func (t *tree) replace(in *toolInput) (string, error) {
	file, err := t.open(in.Path)
	if err != nil {
		return "", err
	}
	if in.OldStr == nil {
		return "", apierror.Invalid("str_replace needs old_str.")
	}
	text, old := fileText(file), *in.OldStr
	switch count := strings.Count(text, old); {
	case count == 0:
		return "", apierror.Invalid("No replacement was performed, old_str `%.10000s` did not appear verbatim in %s.", old, in.Path)
	case count > 1:
		return "", apierror.Invalid("No replacement was performed. Multiple occurrences of old_str `%s` in lines: %s. Please ensure it is unique",
			old, strings.Join(findLineNumbers(text, old), ", "))
	}
	before, after, _ := strings.Cut(text, old)
	text = before + in.NewStr + after
	line := strings.Count(before, "\n") + 1
	snippet := numberLines(strings.Split(text, "\n"), line-2, line+2)
	t.shown = append(t.shown, file)
	return "The memory file has been edited. Here is the snippet showing the change (with line numbers):\n" + strings.Join(snippet, "\n"),
		t.putFile(file, file.Source, text)
}

// findLineNumbers returns the number of the line on which each occurrence starts.
func findLineNumbers(text, part string) (numbers []string) {
	line := 1
	for at, r := range text + "\n" {
		if strings.HasPrefix(text[at:], part) {
			numbers = append(numbers, strconv.Itoa(line))
		}
		if r == '\n' {
			line++
		}
	}
	return numbers[:min(len(numbers), 1000)]
}

func (t *tree) insert(in *toolInput) (string, error) {
	file, err := t.open(in.Path)
	if err != nil {
		return "", err
	}
	if in.InsertLine == nil || in.InsertText == nil {
		return "", apierror.Invalid("insert requires insert_line and insert_text.")
	}
	lines := strings.Split(fileText(file), "\n")
	if lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	if *in.InsertLine < 0 || *in.InsertLine > len(lines) {
		return "", apierror.Invalid("Invalid `insert_line` parameter: %d. It should be within the range [0, %d].", *in.InsertLine, len(lines))
	}
	text := strings.Join(slices.Insert(lines, *in.InsertLine, strings.TrimRight(*in.InsertText, "\n")), "\n")
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return "The file " + in.Path + " has been edited.", t.putFile(file, file.Source, text)
}

// resolveMovable parses given, and checks that it can be deleted or renamed.
func (t *tree) resolveMovable(given string) (string, error) {
	name, err := parsePath(given)
	switch {
	case err != nil:
		return "", err
	case name == root:
		return "", apierror.Invalid("The directory /memories itself cannot be deleted or renamed.")
	case !t.exists(name):
		return "", apierror.Invalid("The path %s does not exist", given)
	}
	return name, nil
}

func (t *tree) remove(in *toolInput) (string, error) {
	name, err := t.resolveMovable(in.Path)
	if err != nil {
		return "", err
	}
	for _, file := range t.listUnder(name) {
		if err := t.updateFile(t.files[file], memory.Draft{}, true); err != nil {
			return "", err
		}
	}
	return "Successfully deleted " + in.Path, nil
}

// rename moves a file or directory, up to the size of one atomic append.
func (t *tree) rename(in *toolInput) (string, error) {
	from, err := t.resolveMovable(in.OldPath)
	if err != nil {
		return "", err
	}
	to, err := t.resolveUnused(in.NewPath)
	if err != nil {
		return "", err
	}
	if isUnder(to, from) {
		return "", apierror.Invalid("The directory %s cannot be moved into itself.", in.OldPath)
	}
	size := 0
	for _, old := range t.listUnder(from) {
		name, err := parsePath(to + strings.TrimPrefix(old, from))
		if err == nil {
			err = t.putFile(t.files[old], name, fileText(t.files[old]))
		}
		if err != nil {
			return "", err
		}
		if size += t.entries[len(t.entries)-1].TextBytes(); len(t.entries) > ledger.AtomicBatch || size > ledger.AtomicBytes {
			return "", apierror.Invalid("%s has too much to rename at once. Rename at most %d of its files at a time.", in.OldPath, ledger.AtomicBatch)
		}
	}
	return "Successfully renamed " + in.OldPath + " to " + in.NewPath, nil
}
