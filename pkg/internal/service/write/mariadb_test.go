//go:build mariadb

package write_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

var (
	mariadbPrefix = flag.String("mariadb-prefix", "/usr", "the directory that has MariaDB's bin and sbin")
	historyCount  = flag.Int("histories", 1000, "the number of random histories to compare with MariaDB")
)

// startMariaDB starts a server that listens only on a Unix socket, and returns a function that runs a script on it.
func startMariaDB(t *testing.T) (run func(script string) string) {
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	socket := "--socket=" + filepath.Join(directory, "socket")
	options := []string{"--no-defaults", "--basedir=" + *mariadbPrefix, "--datadir=" + filepath.Join(directory, "data"), "--user=" + account.Username}
	if output, err := exec.Command(*mariadbPrefix+"/bin/mariadb-install-db", options...).CombinedOutput(); err != nil {
		t.Fatalf("mariadb-install-db: %v\n%s", err, output)
	}
	options = append(options, socket, "--skip-networking", "--skip-grant-tables", "--default-time-zone=+00:00", "--innodb-flush-log-at-trx-commit=0")
	server := exec.CommandContext(t.Context(), *mariadbPrefix+"/sbin/mariadbd", options...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(directory, "socket")); err == nil {
			break
		}
	}
	return func(script string) string {
		client := exec.CommandContext(t.Context(), *mariadbPrefix+"/bin/mariadb", "--no-defaults", socket, "--batch", "--skip-column-names")
		client.Stdin = strings.NewReader(script)
		output, err := client.CombinedOutput()
		if err != nil {
			t.Fatalf("mariadb: %v\n%s", err, output)
		}
		return string(output)
	}
}

const (
	createTable = `CREATE DATABASE test_periods; CREATE TABLE test_periods.memory (
		id INT, content VARCHAR(20), valid_from DATE, valid_until DATE,
		PERIOD FOR valid (valid_from, valid_until), UNIQUE (id, valid WITHOUT OVERLAPS)) WITH SYSTEM VERSIONING;`
	firstDate, lastDate = "1000-01-01", "9999-12-31"
	changesPerHistory   = 8
)

// writeHistory applies random changes to one memory in the product, and returns the same changes as SQL.
func writeHistory(w *servicetest.Harness, id int) string {
	var script strings.Builder
	execute := func(format string, arguments ...any) { fmt.Fprintf(&script, format+";\n", arguments...) }
	setDay := func(day int) {
		*w.Now = dayStart(day)
		execute("SET timestamp = %d", w.Now.Unix())
	}
	random := rand.New(rand.NewPCG(uint64(id), 2011))
	setDay(firstWriteDay)
	memoryID := w.Remember("value 0")
	execute("INSERT INTO memory VALUES (%d, 'value 0', '%s', '%s')", id, firstDate, lastDate)
	for change := 1; change <= changesPerHistory; change++ {
		setDay(firstWriteDay + change)
		first := 1 + random.IntN(dayCount-4)
		last := first + random.IntN(min(10, dayCount-2-first))
		content, from, until := fmt.Sprint("value ", change), formatDay(first), formatDay(last+1)
		update := obj{"memory_id": memoryID, "content": content, "valid_from": from, "valid_to": formatDay(last), "later_periods": "keep"}
		deleteUntil, isInserted := until, true
		switch roll := random.IntN(10); {
		case roll < 2:
			hits := w.CallTool("recall_current", obj{"query": "*", "valid_at": from}).Results
			if len(hits) > 0 {
				w.CallTool("update_memory", obj{"memory_id": memoryID, "content": content, "provenance": "corrected", "version": hits[0].Version})
				execute("UPDATE memory SET content = '%s' WHERE id = %d AND content = '%s'", content, id, hits[0].Content)
			}
			continue
		case roll < 4:
			update["content"], update["retract"], isInserted = nil, true, false
		case roll < 5:
			update["later_periods"], deleteUntil = "replace", lastDate
		case roll < 6:
			update["valid_to"], until, deleteUntil = "none", lastDate, lastDate
		}
		w.CallTool("update_memory", update)
		// UPDATE FOR PORTION OF changes only the dates that have a row, so a DELETE and an INSERT cover the gaps too.
		execute("DELETE FROM memory FOR PORTION OF valid FROM '%s' TO '%s' WHERE id = %d", from, deleteUntil, id)
		if isInserted {
			execute("INSERT INTO memory VALUES (%d, '%s', '%s', '%s')", id, content, from, until)
		}
	}
	return script.String()
}

func TestPeriods_MatchMariaDB(t *testing.T) {
	run := startMariaDB(t)
	t.Log("MariaDB", run(createTable+"SELECT VERSION();"))
	agreed := 0
	for id := range *historyCount {
		if t.Run(fmt.Sprint("history ", id), func(t *testing.T) {
			w := servicetest.New(t)
			w.Service.NoReceipts = true
			script := "USE test_periods;\n" + writeHistory(w, id) + "SET timestamp = DEFAULT;\n"
			var actual []string
			for knownDay := firstWriteDay; knownDay <= firstWriteDay+changesPerHistory; knownDay++ {
				for day, content := range readModel(w, knownDay).content {
					label := fmt.Sprintf("known %d, valid %d: ", knownDay, day)
					actual = append(actual, label+content)
					script += fmt.Sprintf("SELECT CONCAT('%s', COALESCE(GROUP_CONCAT(content), '')) FROM memory FOR SYSTEM_TIME AS OF '%s 12:00:00' "+
						"WHERE id = %d AND valid_from <= '%s' AND '%[4]s' < valid_until;\n", label, formatDay(knownDay), id, formatDay(day))
				}
			}
			expectEqual(t, "content by date", strings.Split(strings.TrimSuffix(run(script), "\n"), "\n"), actual)
		}) {
			agreed++
		}
	}
	t.Logf("%d of %d histories agree on every date of both clocks", agreed, *historyCount)
}
