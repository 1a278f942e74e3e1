package importer_test

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer/parse"
)

// runImport imports texts as the command would. commandLine is flags followed by a path. If the path ends in a slash it is a
// directory, and texts alternates file names and contents.
func runImport(w *servicetest.Harness, commandLine string, texts ...string) (importer.ImportResult, error) {
	words := strings.Fields(commandLine)
	name := words[len(words)-1]
	file := &parse.File{Options: parse.Options{Name: name, Path: path.Join("/firm", name)}}
	if name == "-" {
		file.Options = parse.Options{}
	}
	if at := slices.Index(words, "--source"); at >= 0 {
		file.Source = words[at+1]
	}
	rows := file.Rows(strings.NewReader(texts[0]))
	if strings.HasSuffix(name, "/") {
		directory := fstest.MapFS{}
		for pair := range slices.Chunk(texts, 2) {
			directory[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
		}
		rows = file.DirectoryRows(directory)
	}
	return importer.Import(w.Context(), w.Service, w.Caller, importer.ImportRequest{
		AgentID: jdoe, Rows: rows,
		Replace: slices.Contains(words, "--replace"), Add: slices.Contains(words, "--add"), AllowErased: slices.Contains(words, "--allow-erased"),
	})
}

// checkImport checks the current contents after an import, and that repeating the import appends no entry.
func checkImport(w *servicetest.Harness, expected, commandLine string, texts ...string) {
	w.Helper()
	_, err := runImport(w, commandLine, texts...)
	w.RequireNoError(err)
	w.Expect("listCurrentContents", expected, listCurrentContents(w))
	entries := w.ExpectValidStore().Entries
	_, err = runImport(w, commandLine, texts...)
	w.RequireNoError(err)
	w.Expect("Entries", entries, w.ExpectValidStore().Entries)
}

func listCurrentContents(w *servicetest.Harness) string {
	var texts []string
	for _, hit := range w.CallTool("recall_current", obj{"query": "*", "limit": 100}).Results {
		texts = append(texts, hit.Content)
	}
	slices.Sort(texts)
	return strings.Join(texts, " | ")
}

func checkImportFails(w *servicetest.Harness, expectedMessage, commandLine string, texts ...string) {
	w.Helper()
	entries := w.ExpectValidStore().Entries
	if _, err := runImport(w, commandLine, texts...); err == nil || !strings.Contains(importer.FormatOptions(err.Error(), "--"), expectedMessage) || w.ExpectValidStore().Entries != entries {
		w.Errorf("%s: got %v, expected an error that contains %s", commandLine, err, expectedMessage)
	}
}

func findMemoryID(w *servicetest.Harness, query string) string {
	return w.CallTool("recall", obj{"query": query}).Results[0].ID
}

func TestImport_SynchronizesEditedFileFromAnyDirectory(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "Ann | Bo | rate 300", "notes/a.md", "- rate 300\n- Ann\n- Bo")
	checkImport(w, "Ann | Bo | Bo | Cy | Di | rate 300", "b.md", "- Bo\n- Cy\n- Di")
	checkImport(w, "Ann | Bo | Bo | Cy | Di | rate 350", "notes/", "a.md", "- rate 350\n- Ann\n- Bo")
	checkImport(w, "Ann | Bo | Cy | Di | rate 350", "./", "notes/a.md", "- rate 350\n- Ann")
	checkImport(w, "Ann | Bo | Cy | Di | rate 300", "notes/a.md", "- rate 300\n- Ann")
}

func TestImport_KeepsMemoryUpdatedInStore(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("own", obj{"provenance": "observed"})
	checkImport(w, "one | own | three | two", "a.md", "- one\n- two\n- three")
	w.CallTool("update_memory", obj{"memory_id": findMemoryID(w, "one"), "content": "uno"})
	w.CallTool("update_memory", obj{"memory_id": findMemoryID(w, "two"), "retract": true})
	checkImport(w, "own | three | uno", "a.md", "- one\n- two\n- three")
	checkImport(w, "own | three | uno", "a.md", "- three")
}

func TestImport_RequiresReplaceOrAddWhenMostRowsAreMissing(t *testing.T) {
	for flag, expected := range map[string]string{"--replace": "c | x", "--add": "a | b | c | x"} {
		t.Run(flag, func(t *testing.T) {
			for _, name := range []string{"a.md", "moved.md"} {
				w := servicetest.New(t)
				checkImport(w, "a | b | c", "a.md", "- a\n- b\n- c")
				if name == "a.md" {
					checkImportFails(w, flag, name, "- c\n- x")
					checkImport(w, expected, flag+" a.md", "- c\n- x")
					continue
				}
				checkImportFails(w, flag, name, "- a\n- b\n- x")
				checkImport(w, map[string]string{"--replace": "a | b | x", "--add": "a | a | b | b | c | x"}[flag], flag+" "+name, "- a\n- b\n- x")
			}
		})
	}
}

func TestImport_AdoptsMemoriesOfRenamedFile(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "Ann | rate 300", "a.md", "- rate 300\n- Ann")
	checkImport(w, "Ann | rate 300", "b.md", "- rate 300\n- Ann")
	checkImport(w, "Ann | rate 350", "b.md", "- rate 350\n- Ann")
}

func TestImport_RetractsMemoriesOfEmptiedFile(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "tea | warfarin", "v/", "meds.md", "- warfarin", "b.md", "- tea")
	checkImportFails(w, "--replace", "v/", "meds.md", "# Medication", "b.md", "- tea")
	checkImport(w, "tea", "--replace v/", "meds.md", "", "b.md", "- tea")
	_, err := runImport(w, "--replace v/b.md", "# Nothing")
	w.RequireNoError(err)
	w.Expect("current contents", "", listCurrentContents(w))
}

func TestImport_RetractsRowMovedToAnotherMatter(t *testing.T) {
	w := servicetest.New(t)
	for _, matter := range []string{"m2", "m3"} {
		file := &parse.File{Options: parse.Options{Path: "/a.csv"}}
		rows := file.Rows(strings.NewReader("agent_id,content\nacme:" + matter + ":a,Injunction\n"))
		_, err := importer.Import(t.Context(), w.Service, w.Caller, importer.ImportRequest{Rows: rows, Replace: true})
		w.RequireNoError(err)
	}
	hits := w.CallTool("recall_current", obj{"agent_id": "acme:*", "query": "*"}).Results
	w.Expect("hit count", 1, len(hits))
	w.Expect("agent_id", "acme:m3:a", hits[0].AgentID)
}

func TestImport_PreservesPin(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "5 mg", "a.csv", "id,content\n1,5 mg")
	checkImport(w, "5 mg | old | x", "b.md", "- old\n- x")
	for _, query := range []string{"mg", "old"} {
		w.CallTool("update_memory", obj{"memory_id": findMemoryID(w, query), "pinned": true})
	}
	checkImport(w, "10 mg | old | x", "a.csv", "id,content\n1,10 mg")
	w.Expect("pinned", true, w.CallTool("recall_current", obj{"query": "mg"}).Results[0].Metadata.Pinned)
	result, err := runImport(w, "b.md", "- new\n- x")
	w.RequireNoError(err)
	w.Expect("kept ids", []string{findMemoryID(w, "old")}, result.Kept)
}

func TestImport_MatchesIDAcrossFilesUnlessIDsCollide(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "60 days | tea", "may.csv", "id,content\n1,60 days\n2,tea")
	checkImport(w, "90 days | tea", "june.csv", "id,content\n1,90 days\n2,tea")
	checkImportFails(w, "--source", "fees.csv", "id,content\n1,monthly\n2,euros")
	checkImportFails(w, "--source", "fees.csv", "id,content,status\n1,,deleted")
	checkImportFails(w, "--source", "template.csv", "id,content\n1,Birch hearing\n2,tea")
	checkImportFails(w, "--source", "template.csv", "id,content,deleted\n1,,yes\n2,tea,")
	checkImportFails(w, "earlier number", "june.csv", "id,content\n1,new\n2,tea\n3,90 days")
	checkImportFails(w, "--source", "lists/", "x.csv", "id,content\n7,x", "y.csv", "id,content\n7,y")
	checkImport(w, "90 days | euros | monthly | tea", "--source fees fees.csv", "id,content\n1,monthly\n2,euros")
	checkImport(w, "90 days | euros | tea", "--source fees later.csv", "id,content,status\n1,,deleted")
	checkImport(w, "90 days | euros | tea | x | y", "--source lists lists/", "x.csv", "id,content\n7,x", "y.csv", "id,content\n7,y")
	checkImport(w, "90 days | euros | milk | x | y", "--replace july.csv", "id,content\n2,milk")
}

func TestImport_SupersedesOnlyRowsOfSameFile(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "tea", "other.csv", "id,content\n1,tea")
	checkImport(w, "monthly | tea", "fees.csv", "id,content,supersedes\n2,monthly,1")
	checkImport(w, "monthly | tea | yearly", "--source plan plan.csv", "id,content,supersedes\n1,weekly,\n2,yearly,1")
}

func TestImport_NeverRestoresErasedTextByDefault(t *testing.T) {
	for name, text := range map[string]string{
		"people.csv": "id,content\n1,Jane Roe has diabetes\n2,Notice is 60 days\n",
		"people.md":  "- Jane Roe has diabetes\n- Notice is 60 days\n",
		"client.md":  "---\nname: client\ndescription: Who it is\ntype: project\n---\nJane Roe has diabetes.\n",
	} {
		t.Run(name, func(t *testing.T) {
			variants := [][]string{
				{"notes/" + name, text}, {"notes/", name, text}, {"./", "notes/" + name, text},
				{"moved/" + name, text}, {"--source other " + name, text}, {"plain.md", "- Jane Roe has diabetes"},
			}
			for _, first := range variants {
				w := servicetest.New(t)
				_, err := runImport(w, first[0], first[1:]...)
				w.RequireNoError(err)
				w.EraseText("Jane Roe")
				for _, second := range variants {
					result, err := runImport(w, second[0], second[1:]...)
					if err == nil && len(result.Erased) != 1 {
						t.Errorf("%q after %q: %+v", second, first, result)
					}
					w.ExpectErased("Jane Roe")
				}
			}
		})
	}
}

func TestImport_RequiresAllowErasedOnlyForAmbiguousRows(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "Jane Roe | tea", "a.csv", "id,content\n1,Jane Roe\n2,tea")
	w.EraseText("Jane Roe")
	checkImport(w, "milk | new", "a.csv", "id,content\n1,Jane Roe\n2,milk\n3,new")
	checkImportFails(w, "--allow-erased", "b.md", "- other")
	checkImport(w, "milk | new | other", "--allow-erased b.md", "- other")
	w.CallTool("delete_agent", nil)
	checkImportFails(w, "--allow-erased", "b.md", "- other")
}

func TestImport_SkipsErasedEarlierVersion(t *testing.T) {
	w := servicetest.New(t)
	checkImport(w, "Counsel: Jane Roe", "a.csv", "id,content\n1,Counsel: Jane Roe")
	checkImport(w, "Counsel: John Doe", "a.csv", "id,content\n1,Counsel: John Doe")
	w.EraseText("Jane Roe")
	checkImport(w, "Counsel: John Doe", "a.csv", "id,content\n1,Counsel: Jane Roe")
}

func TestImport_RetractsItemMarkedObsolete(t *testing.T) {
	for _, later := range []string{"- ~~Bill weekly~~\n", "## Archived\n- Bill weekly\n", "These no longer apply:\n- Bill weekly\n"} {
		t.Run(later, func(t *testing.T) {
			w := servicetest.New(t)
			checkImport(w, "Bill weekly", "a.md", "- Bill weekly\n")
			checkImport(w, "", "a.md", later)
		})
	}
}

// An import from standard input stores what earlier releases did: the import marker, and no origin.
func TestImport_AdoptsMemoriesFromEarlierRelease(t *testing.T) {
	w := servicetest.New(t)
	mustImport(w, jdoe, "content\nFile the return\nPay the fee\nCall")
	const file = "content,Client\nFile the return,Alder\nFile the return,Birch\nPay the fee,\n"
	checkImportFails(w, "--replace", "a.csv", file)
	checkImport(w, "Call | File the return (Client: Alder) | File the return (Client: Birch) | Pay the fee", "a.csv", file+"Call,\n")
	checkImport(w, "File the return (Client: Alder) | File the return (Client: Birch) | Pay the fee", "a.csv", file)

	w = servicetest.New(t)
	mustImport(w, jdoe, "content\nFrom intake. Call on Mondays")
	checkImport(w, "Call on Mondays | From intake.", "a.md", "From intake.\n\n- Call on Mondays")

	w = servicetest.New(t)
	mustImport(w, jdoe, "external_id,content\npeople.csv#1,60 days\npeople.csv#2,tea\nclaude-code/vendor,Never edit it.")
	checkImport(w, "90 days | Never edit it. | tea", "notes/", "people.csv", "id,content\n1,90 days\n2,tea")
	note := "---\nname: vendor/\ndescription: A rule\ntype: project\n---\nNever edit it by hand.\n"
	checkImport(w, "90 days | Never edit it by hand. | milk", "--replace notes/", "people.csv", "id,content\n1,90 days\n2,milk", "vendor.md", note)
}

func TestImport_StoresCommonNoteLayouts(t *testing.T) {
	for name, expected := range map[string]string{
		"adr":    "2025-06-03 decision # 2. Scan and shred",
		"daily":  "2026-03-09 fact The client agreed to mediation\n2026-03-19 fact The mediator is booked\n2026-04-03 fact 2026-04-03 10:00:00 - The offer was refused",
		"rules":  "instruction Always cite the clause number\ninstruction Never send a draft to the other side",
		"table":  "2026-04-20 fact Decision: Bill monthly; Why: Clients complained\n2026-05-18 fact Decision: No work without a signed letter; Why: Insurer asked",
		"tasks":  "commitment File the reply 📅 2027-01-18 by 2027-01-18\ncommitment Pay the court fee (due 2027-01-19) by 2027-01-19",
		"types":  "fact Pay the second instalment by 2027-07-31 [payment]\nfact Send the annual accounts by 2027-03-31 [filing]",
		"millis": "2026-01-15 fact The retainer was topped up",
		"tracker": "fact Agree the costs budget by 2026-11-23 [status:blocked]\nfact Chase the expert [status:not started]\n" +
			"fact Lodge the bundle by 2026-10-26 done\nfact Pay the hearing fee by 2026-10-19 done\nfact Serve the witness list by 2026-11-16 [status:pending]",
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t).SetDate("2026-12-01")
			file := &parse.File{Options: parse.Options{Path: name}}
			_, err := importer.Import(t.Context(), w.Service, w.Caller, importer.ImportRequest{AgentID: jdoe, Rows: file.DirectoryRows(os.DirFS("testdata/" + name))})
			w.RequireNoError(err)
			var lines []string
			for _, hit := range w.CallTool("recall_current", obj{"query": "*"}).Results {
				m := hit.Metadata
				commandLine := strings.TrimPrefix(fmt.Sprintf("%.10s %s %s", m.CreatedAt, m.MemoryType, strings.Split(hit.Content, "\n")[0]), "2026-12-01 ")
				commandLine += strings.TrimSuffix(fmt.Sprintf(" by %.10s", m.DueAt), " by ") + strings.TrimSuffix(fmt.Sprint(" ", m.Tags), " []")
				lines = append(lines, commandLine+map[bool]string{true: " done"}[m.Done])
			}
			slices.Sort(lines)
			w.Expect("lines", expected, strings.Join(lines, "\n"))
		})
	}
}
