package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// table is a header row followed by data rows.
type table [][]string

func (t table) String() string {
	var out strings.Builder
	for i, row := range t {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&out, "|---|%s\n", strings.Repeat("--:|", len(row)-1))
		}
	}
	return out.String()
}

func formatDuration(d time.Duration) string {
	switch ms := d.Seconds() * 1000; {
	case ms < 1:
		return fmt.Sprintf("%.2f ms", ms)
	case ms < 100:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func formatThousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", formatThousands(n/1000), n%1000)
}

// publishTables prints tables. If pagePath and section are both set, it also writes them between the section's markers in that
// file.
func (b *bench) publishTables(section string, tables ...table) error {
	var text strings.Builder
	for _, t := range tables {
		text.WriteString("\n" + t.String())
	}
	fmt.Println(text.String())
	if b.pagePath == "" || section == "" {
		return nil
	}
	page, err := os.ReadFile(b.pagePath)
	if err != nil {
		return err
	}
	updatedPage, err := replaceSection(string(page), section, text.String())
	if err != nil {
		return err
	}
	return os.WriteFile(b.pagePath, []byte(updatedPage), 0o644)
}

func replaceSection(page, section, text string) (string, error) {
	startMarker, endMarker := "<!-- "+section+" -->\n", "\n<!-- /"+section+" -->"
	before, rest, hasStart := strings.Cut(page, startMarker)
	_, after, hasEnd := strings.Cut("\n"+rest, endMarker)
	if !hasStart || !hasEnd {
		return "", fmt.Errorf("the -page file lacks the opening or closing marker of section %q", section)
	}
	return before + startMarker + text + endMarker + after, nil
}

type bar struct {
	system
	value float64
	label string
}

type panel struct {
	title       string
	logarithmic bool // values are microseconds, on a scale from 10 to 10,000,000
	bars        []bar
}

// writeChart writes panels as vertically stacked bar charts to an SVG file in the directory of pagePath.
func (b *bench) writeChart(name string, panels []panel) error {
	if b.pagePath == "" {
		return nil
	}
	const leftMargin, maxBarWidth, rowHeight = 240, 400, 24
	var body strings.Builder
	y := 4
	for _, p := range panels {
		if y += rowHeight; p.logarithmic {
			p.title += " (shorter is better; logarithmic scale)"
		}
		fmt.Fprintf(&body, "<text x='12' y='%d' font-weight='bold'>%s</text>\n", y, p.title)
		for _, bar := range p.bars {
			fraction, color := bar.value, "#9aa4b2"
			if p.logarithmic {
				fraction = min(max(math.Log10(bar.value)-1, 0)/6, 1)
			}
			if y += rowHeight; bar.isMemanto {
				color = "#1f6feb"
			}
			fmt.Fprintf(&body, "<text x='%d' y='%d' text-anchor='end'>%s</text><rect x='%d' y='%d' width='%.0f' height='16' fill='%s'/><text x='%.0f' y='%d'>%s</text>\n",
				leftMargin-8, y, bar.name, leftMargin, y-13, fraction*maxBarWidth, color, leftMargin+fraction*maxBarWidth+6, y, bar.label)
		}
		y += rowHeight / 2
	}
	svg := fmt.Sprintf("<svg xmlns='http://www.w3.org/2000/svg' width='720' height='%d' font-family='sans-serif' font-size='13' fill='#1f2328'>\n"+
		"<rect width='100%%' height='100%%' fill='#fff'/>\n%s</svg>\n", y+4, body.String())
	return os.WriteFile(filepath.Join(filepath.Dir(b.pagePath), "benchmarks-"+name+".svg"), []byte(svg), 0o644)
}
