package memorytool

import (
	"fmt"
	"strings"
)

// maxOutputChars keeps a reply within the result size limit.
const maxOutputChars = 22_000

func (t *tree) view(in *toolInput) (string, error) {
	if name, err := parsePath(in.Path); err == nil && t.files[name] == nil && t.exists(name) {
		heading := fmt.Sprintf("Here're the files and directories up to 2 levels deep in %s, excluding hidden items:\n", in.Path)
		return heading + truncateLines(t.list(name, in.Path), "View a directory further down."), nil
	}
	file, err := t.open(in.Path)
	if err != nil {
		return "", err
	}
	t.shown = append(t.shown, file)
	lines := strings.Split(fileText(file), "\n")
	first, last := 1, len(lines)
	if len(in.ViewRange) == 2 {
		first, last = max(1, in.ViewRange[0]), in.ViewRange[1]
		if last == -1 {
			last = len(lines)
		} else if last < 0 { // counted from the end, as in the reference implementation
			last += len(lines)
		}
	}
	heading := fmt.Sprintf("Here's the content of %s with line numbers:\n", in.Path)
	return heading + truncateLines(numberLines(lines, first, last), "Give view_range to see them."), nil
}

// numberLines returns the lines from first to last that exist, with line numbers.
func numberLines(lines []string, first, last int) (shown []string) {
	for n := max(1, first); n <= min(last, len(lines)); n++ {
		shown = append(shown, fmt.Sprintf("%6d\t%s", n, lines[n-1]))
	}
	return shown
}

func truncateLines(lines []string, advice string) string {
	length := 0
	for i, line := range lines {
		if length += len([]rune(line)) + 1; length > maxOutputChars {
			return fmt.Sprintf("%s\n%d more lines are left out. %s", strings.Join(lines[:i], "\n"), len(lines)-i, advice)
		}
	}
	return strings.Join(lines, "\n")
}

// list returns a listing of directory, two levels deep. A directory's size is the total of its files.
func (t *tree) list(directory, given string) []string {
	order, sizes := []string{given}, map[string]int{}
	for _, name := range t.listUnder(directory) {
		size, segments := len(fileText(t.files[name])), strings.Split(strings.TrimPrefix(name, directory+"/"), "/")
		sizes[given] += size
		entry, isNamed := directory+"/", false
		for depth, segment := range segments[:min(2, len(segments))] {
			if strings.HasPrefix(segment, ".") {
				break
			}
			if entry += segment; depth < len(segments)-1 {
				entry += "/"
			}
			if _, isListed := sizes[entry]; !isListed {
				order, isNamed = append(order, entry), true
			}
			sizes[entry] += size
		}
		if isNamed {
			t.shown = append(t.shown, t.files[name])
		}
	}
	lines := make([]string, len(order))
	for i, entry := range order {
		lines[i] = formatSize(sizes[entry]) + "\t" + entry
	}
	return lines
}

func formatSize(bytes int) string {
	switch {
	case bytes < 1024:
		return fmt.Sprintf("%dB", bytes)
	case bytes%1024 == 0:
		return fmt.Sprintf("%dK", bytes/1024)
	}
	return fmt.Sprintf("%.1fK", float64(bytes)/1024)
}
