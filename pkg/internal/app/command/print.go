package command

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/output"
)

// printf writes a formatted line of the command's result to stdout.
func (in *invocation) printf(format string, values ...any) {
	output.WriteLines(in.stdout, fmt.Sprintf(format, values...))
}

// notef writes a formatted diagnostic line to stderr.
func (in *invocation) notef(format string, values ...any) {
	output.WriteLines(in.stderr, fmt.Sprintf(format, values...))
}

// printResult prints result as JSON if --json is set, and otherwise calls printText.
func (in *invocation) printResult(result any, printText func()) error {
	if in.json {
		return output.WriteJSON(in.stdout, result)
	}
	printText()
	return nil
}

// printPartialResult is printResult for a result that may omit a ledger. If incomplete is not "", it prints that and returns
// errReported.
func (in *invocation) printPartialResult(result any, incomplete string, printText func()) error {
	if err := in.printResult(result, printText); err != nil || incomplete == "" {
		return err
	}
	in.notef("Incomplete: %s", incomplete)
	return errReported
}

// newProgressBar returns a function that updates a progress bar, which is drawn only on a terminal.
func (in *invocation) newProgressBar(description string) func(done, total int) {
	var bar *progressbar.ProgressBar
	return func(done, total int) {
		if done%256 != 0 && done != total || !output.IsTerminal(in.stderr) {
			return
		}
		if bar == nil {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(in.stderr), progressbar.OptionSetDescription(description),
				progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(50*time.Millisecond))
		}
		_ = bar.Set(done)
	}
}

func (in *invocation) askConfirmation(question string) bool {
	_, _ = fmt.Fprint(in.stderr, question, " [y/N] ")
	answer, _ := bufio.NewReader(io.LimitReader(in.stdin, 100)).ReadString('\n')
	if !output.IsTerminal(in.stdin) {
		in.notef("")
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func (in *invocation) printNotes(notes ...string) {
	for _, note := range notes {
		if note != "" {
			in.notef("%s", note)
		}
	}
}

func (in *invocation) printWarnings(warnings []string) {
	for _, warning := range warnings {
		in.notef("Warning: %s", warning)
	}
}
