package recall_test

import (
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestRecall_SeparatesRecordedTimeAndValidTime(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("60 days")
	w.SetDate("2026-03-05").CallTool("update_memory", obj{"memory_id": id, "content": "90 days", "valid_from": "1 March 2026"})
	w.SetDate("2026-06-01").CallTool("update_memory", obj{"memory_id": id, "tags": "notice"})

	w.Expect("ExpectHits.AsOf", "2026-02-28T23:59:59.999999Z", w.ExpectHits("recall_as_of", obj{"as_of_date": "28 Feb 2026"}, "60 days/current").AsOf)
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-03-03"}, "60 days/current")
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-04-15"}, "90 days/current")
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-04-15", "valid_at": "2026-02-28"}, "60 days/superseded")
	w.ExpectHits("recall_current", obj{"valid_at": "2026-03-03"}, "90 days/current")
	w.ExpectHits("recall_current", obj{"valid_at": "2026-02-28"}, "60 days/superseded")
	w.ExpectHits("recall", obj{"query": "60"}, "90 days/current", "60 days/superseded")
	w.Expect("ExpectHits.Notice", "Nothing was recorded by 2026-01-09T23:59:59.999999Z.", w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-01-09"}).Notice)
	w.Expect("ExpectHits.AsOf", "2026-06-01T12:00:00Z", w.ExpectHits("recall_as_of", obj{"as_of_date": "2099-01-01"}, "90 days/current").AsOf)
	w.ExpectError("recall_as_of", obj{"query": "x", "as_of_date": "03/04/2026"}, apierror.InvalidArgument, "as_of_date", "3 April", "March 4")
}

func TestRecall_ReportsExpiredRetractedAndUpcoming(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("discount", obj{"valid_to": "2026-01-31"})
	w.SetDate("2026-01-31").ExpectHits("recall_current", obj{}, "discount/current")
	if notice := w.SetDate("2026-02-01").ExpectHits("recall_current", obj{}).Notice; !strings.Contains(notice, "memanto_recall") {
		t.Error(notice)
	}
	w.ExpectHits("recall", obj{}, "discount/expired")
	w.CallTool("update_memory", obj{"memory_id": id, "valid_to": "none"})
	w.ExpectHits("recall", obj{}, "discount/current")

	w.CallTool("update_memory", obj{"memory_id": id, "content": "rebate", "valid_from": "2026-09-01"})
	w.ExpectHits("recall_current", obj{}, "rebate/upcoming", "discount/current")
	w.Expect("Agent.MemoryCount", 1, w.CallTool("get_agent", nil).Agent.MemoryCount)
	w.SetDate("2026-02-02").CallTool("update_memory", obj{"memory_id": id, "retract": true, "later_periods": "replace"})
	w.ExpectHits("recall", obj{}, "discount/retracted", "rebate/superseded")
	w.Expect("SetDate.CallTool.Version", 4, w.SetDate("2026-02-03").CallTool("update_memory", obj{"memory_id": id, "retract": true}).Version)
	w.CallTool("update_memory", obj{"memory_id": id, "tags": "old"})
	w.ExpectHits("recall_current", obj{})
	w.CallTool("update_memory", obj{"memory_id": id, "content": "voucher"})
	w.ExpectHits("recall_current", obj{}, "voucher/current")
}

func TestUpdate_InheritsAndResetsFields(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("old", obj{"title": "T", "source_uri": "s3://x", "quote": "q", "tags": "a", "confidence": 0.5, "valid_from": "2025-01-01", "valid_to": "2026-02-01"})
	w.SetDate("2026-01-20").CallTool("update_memory", obj{"memory_id": id, "content": "fixed", "provenance": "Corrected"})
	w.SetDate("2026-03-01").CallTool("update_memory", obj{"memory_id": id, "content": "new", "reason": "amended", "expected_version": "2"})
	v := w.CallTool("history", obj{"memory_id": id}).Versions
	w.Expect("v[0].Title", "T", v[0].Title)
	w.Expect("v[0].Metadata.Citation.Quote", "q", v[0].Metadata.Citation.Quote)
	w.Expect("v[1].Title", "fixed", v[1].Title)
	if v[1].Metadata.Citation != nil {
		w.Errorf(`v[1].Metadata.Citation = %v, expected == nil`, v[1].Metadata.Citation)
	}
	w.Expect("v[1].Metadata.ValidFrom", "2025-01-01T00:00:00Z", v[1].Metadata.ValidFrom)
	w.Expect("v[1].Metadata.ValidTo", "2026-02-01T23:59:59.999999Z", v[1].Metadata.ValidTo)
	w.Expect("v[2].Metadata.ValidFrom", "2026-03-01T12:00:00Z", v[2].Metadata.ValidFrom)
	w.Expect("v[2].Metadata.ValidTo", "", v[2].Metadata.ValidTo)
	w.Expect("v[2].Metadata.Tags", []string{"a"}, v[2].Metadata.Tags)
	w.Expect("v[2].Metadata.Confidence", 0.5, v[2].Metadata.Confidence)
	w.Expect("v[2].Reason", "amended", v[2].Reason)
	w.Expect("v[2].Principal", "os:test", v[2].Principal)
	w.Expect("Version", 3, w.CallTool("update_memory", obj{"memory_id": id, "content": "new", "tags": "A"}).Version)
	w.ExpectError("update_memory", obj{"memory_id": id, "content": "x", "expected_version": 2}, apierror.VersionConflict, "version 3")
	w.ExpectError("update_memory", obj{"memory_id": id, "content": "x", "valid_to": "2026-02-01"}, apierror.InvalidArgument, "valid_to")
	w.ExpectError("update_memory", obj{"memory_id": "nope", "content": "x"}, apierror.MemoryNotFound)
}

func TestRemember_RecordedTimeIsMonotonic(t *testing.T) {
	w := servicetest.New(t)
	w.SetDate("2026-05-01").Remember("first")
	w.SetDate("2026-04-01").Remember("second")
	w.ExpectHits("recall_current", obj{}, "second/current", "first/current")
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-04-15"})
}

func TestRecallAsOf_UsesConfiguredZone(t *testing.T) {
	w := servicetest.New(t, func(c *service.Config) { c.Rules.Zone = time.FixedZone("", 13*3600) })
	w.Remember("noon in UTC is tomorrow here")
	w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-01-10"})
}

func TestRecall_RanksCurrentAboveUpcoming(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The dose is 500 mg.")
	w.CallTool("update_memory", obj{"memory_id": id, "content": "The dose is 1000 mg.", "valid_from": "2026-02-01"})
	w.ExpectHits("recall_current", obj{"query": "dose"}, "The dose is 500 mg./current", "The dose is 1000 mg./upcoming")
	w.SetDate("2026-02-01").ExpectHits("recall", obj{"query": "dose"}, "The dose is 1000 mg./current", "The dose is 500 mg./superseded")
}

func TestRecall_ReportsCancelledUpcomingAsRetracted(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Rent rises to 900.", obj{"valid_from": "2026-06-01"})
	w.CallTool("update_memory", obj{"memory_id": id, "retract": true, "provenance": "corrected"})
	w.ExpectHits("recall", obj{}, "Rent rises to 900./retracted")
}

func TestRecall_OrdersTimelineByValidFrom(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Terminated.", obj{"valid_from": "2025-05-05"})
	w.RememberIn(servicetest.Sibling, "Signed.", obj{"valid_from": "2025-01-31"})
	w.Remember("Notice served.", obj{"valid_from": "2025-04-09"})
	arguments := obj{"agent_id": servicetest.Matter, "query": "*", "order": "timeline"}
	w.ExpectHits("recall_current", arguments, "Signed./current", "Notice served./current", "Terminated./current")
	arguments["from"], arguments["to"] = "2025-01-31", "2025-04-09"
	w.ExpectHits("recall_current", arguments, "Signed./current", "Notice served./current")
}

func TestRecall_MatchesMonthWithoutYear(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Met the bank.", obj{"valid_from": "2025-03-10"})
	w.Remember("Met the auditor.", obj{"valid_from": "2025-04-10"})
	w.ExpectHits("recall_current", obj{"query": "what happened in March"}, "Met the bank./current")
}
