package console

import (
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

const matterQuery = "?agent=acme:matter-4711"

func TestPages_SearchAllTenantsAndLinkToWholeMatter(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("File the defence.", obj{"due_at": "2026-01-05"})
	s.RememberIn("globex:case-1:bot", "File the reply.", obj{"due_at": "2026-01-20"})
	s.expectPage(s.get("search", "query", "file"), "File the defence", "File the reply")
	s.expectPage(s.get("home"), "deadline overdue.*File the defence.*File the reply")
	s.expectPage(s.get("memory", "agent", servicetest.Jdoe, "id", id), `href="./brief\?agent=acme%3Amatter-4711%3A%2A"`)
	s.expectPage(s.get("workspaces", "query", "Matter 4711"), "acme:matter-4711", "!case-1")
}

func TestDeadlineRow_MovesClosesAndReopens(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("Pay 100.", obj{"due_at": "2026-08-01"})
	*s.Now = s.Now.Add(time.Hour)
	submitAction := func(action, version string, more ...string) string {
		return s.post("deadlines"+matterQuery, append(more, "action", action, "of", servicetest.Jdoe, "memory", id, "version", version)...)
	}
	due := obj{"due_before": "2026-09-01"}
	s.expectPage(submitAction("move", "1", "due_at", "2026-08-15"), "is moved", "15 Aug 2026", "!1 Aug 2026")
	s.expectPage(submitAction("move", "1", "due_at", "2026-08-20"), "Someone changed")
	for range 2 {
		s.expectPage(submitAction("done", "2"), "Marked as done", "No deadline is open", "Reopen")
	}
	s.ExpectHits("recall_current", due)
	s.expectPage(submitAction("reopen", "3"), "Reopened", "Mark as done")
	s.Expect("len(Results)", 1, len(s.CallTool("recall_current", obj{"query": "*", "due_before": "2026-09-01"}).Results))
}

func TestDeadlineRow_MoveKeepsTimeZoneAndRequiresNewWording(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("Hearing on 2 March 2026.", obj{"due_at": "2 March 2026 10:00 America/New_York"})
	move := []string{"action", "move", "of", servicetest.Jdoe, "memory", id, "version", "1", "due_at", "2026-04-02", "due_time", "10:00"}
	s.expectPage(s.post("deadlines"+matterQuery, append(move, "content", "Hearing on 2 March 2026.")...), "contains the old date", "Time in America/New_York")
	s.expectPage(s.post("deadlines"+matterQuery, append(move, "content", "Hearing on 2 April 2026.")...), "is moved")
	hit := s.ExpectHits("recall_current", obj{}, "Hearing on 2 April 2026./current").Results[0]
	s.Expect("hit.Metadata.DueAt", "2026-04-02T10:00:00-04:00", hit.Metadata.DueAt)
}

func TestAddPage_StoresPartyAndDependencies(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	dependencyID := s.Remember("Notice was served.", obj{"valid_from": "2026-01-02"})
	s.expectPage(s.post("add"+matterQuery, "action", "add", "of", servicetest.Jdoe, "content", "The defendant is in breach.", "pinned", "on",
		"party", "Brightwater Ltd", "role", "adverse", "aka", "Kestrel Freight", "based_on", dependencyID), "Added")
	s.expectPage(s.get("parties", "agent", servicetest.Matter), "Brightwater Ltd.*adverse.*Kestrel Freight")
	s.expectPage(s.get("search", "query", "Kestrel Freight"), "As a party’s name.*acme:matter-4711.*adverse")
	s.expectPage(s.get("timeline", "agent", servicetest.Matter), "January 2026.*Fri 2.*Notice was served", "!in breach", "!note bad")
	s.expectPage(s.get("memory", "agent", servicetest.Jdoe, "id", dependencyID), "What depends on it.*in breach")
	id := s.CallTool("recall_current", obj{"query": "breach"}).Results[0].ID
	s.expectPage(s.get("memory", "agent", servicetest.Jdoe, "id", id), "Unpin", "It depends on.*Notice was served")
}

func TestManagePage_NamesWallsClosesAndReopensMatter(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	s.Remember("File the defence.", obj{"due_at": "2026-02-01"})
	do := func(pairs ...string) string {
		return s.post("manage"+matterQuery, append(pairs, "reason", "Settled")...)
	}
	s.expectPage(do("action", "name", "name", "Acme v <Globex>"), "<h1[^>]*>Acme v &lt;Globex&gt;")
	s.expectPage(do("action", "wall", "person", "user:kim"), "may apply to nobody")
	s.expectPage(do("action", "wall", "person", "user:kim", "new_person", "on"), "user:kim is kept out of Acme")
	s.expectPage(do("action", "lift", "person", "user:lee", "wall", servicetest.Matter), "there is no wall")
	s.expectPage(do("action", "close"), "1 open deadline", `value="despite"`)
	s.expectPage(do("action", "close", "confirmed", "yes"), "Not done")
	s.expectPage(do("action", "close", "confirmed", "despite"), "is closed", "!Add a memory")
	s.expectPage(do("action", "reopen"), "open again", "Add a memory")
	s.Expect("packFileName", "Acme-v-Globex-2-evidence.zip", packFileName(`Acme v "Globex"/2`))
}

func TestReviewsPage_ShowsCurrentTextAndCancelledPeriods(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("The rate is 4%.")
	s.CallTool("update_memory", obj{"memory_id": id, "content": "The rate is 6%.", "valid_from": "2026-06-01"})
	s.WithKey(access.KeyRequest{Name: "bot", Role: "contributor"}).CallTool("update_memory", obj{"memory_id": id, "content": "The rate is 5%.", "later_periods": "replace"})
	s.expectPage(s.get("reviews"), "Now</h3>.*<del>4</del>.*<ins>5</ins>", "cancels what is planned for 1 Jun 2026")
}

func TestReviewsPage_ShowsTextToBeRetracted(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("Cap is 5m.")
	s.CallTool("update_memory", obj{"memory_id": id, "content": "Cap is 6m.", "valid_from": "2026-06-01"})
	s.WithKey(access.KeyRequest{Name: "bot", Role: "contributor"}).CallTool("update_memory", obj{"memory_id": id, "retract": true, "later_periods": "replace"})
	s.expectPage(s.get("reviews"), `To be retracted</h3>\s*<p[^>]*>Cap is 5m`)
}

func TestComputeUrgency_CountsDaysInDeadlineZone(t *testing.T) {
	w, now := servicetest.New(t), time.Date(2026, 3, 10, 20, 0, 0, 0, time.UTC)
	for timestamp, expected := range map[string]urgency{
		"2026-03-10T23:59:59.999999Z":      {"soon", "today"},
		"2026-03-10T16:00:00Z":             {"overdue", "overdue"},
		"2026-03-10T23:59:59.999999+09:00": {"overdue", "1 day overdue"},
		"2026-03-18T00:00:00Z":             {"later", "in 8 days"},
	} {
		w.Expect(timestamp, expected, computeUrgency(timestamp, now))
	}
}
