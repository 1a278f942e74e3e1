// Usage: console.mjs CHROMIUM SCENARIO LINK [SCREENSHOT_DIRECTORY]
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { openBrowser } from "../../testdata/browser.mjs";

const [executablePath, scenario, link, directory] = process.argv.slice(2);
const { browser, newTab } = await openBrowser(executablePath, [link], directory);
const { page, shows, hides, shot, navigating, follow, press, menu, parts, forms, unfold, openFirst, surprises } = await newTab();

// tabTo reaches a control with the Tab key alone.
async function tabTo(locator) {
  for (let presses = 0; !(await locator.evaluate((node) => node === document.activeElement)); presses++) {
    assert.ok(presses < 60, "the keyboard cannot reach it");
    await page.keyboard.press("Tab");
  }
}

async function open(workspace, words) {
  await follow("Matters");
  await follow(workspace);
  await follow("Memories");
  await page.getByLabel("Words").fill(words);
  await press("Search");
  await openFirst();
}

async function redact() {
  await page.getByText("Redact", { exact: true }).click();
  await page.getByLabel("Reason for the erasure").fill("Request 14");
  await page.getByLabel("cannot be undone").check();
  await press("Erase for good");
}

const scenarios = {
  async empty() {
    await shows(/Nothing here yet/);
    await shot("empty");
    const stranger = await (await browser.newContext()).newPage();
    for (const url of [link, page.url()]) assert.equal((await stranger.goto(url)).status(), 403);
    await page.goto(link);
    await shows(/Nothing here yet/);
    const forged = await page.request.post(new URL("memory", page.url()).href, { headers: { "Sec-Fetch-Site": "same-site" }, form: { action: "redact" } });
    assert.equal(forged.status(), 403);
    await page.goto(new URL("search", page.url()).href);
    await unfold("Filters");
    await page.getByLabel("Matter or agent").fill("nobody");
    await press("Search");
    await shows(/no such matter/);
  },

  async review() {
    await follow("Matters");
    await shot("matters");
    await page.getByLabel("Name or number").fill("matter 4711");
    await press("Filter");
    await hides(/matter-9/);
    await tabTo(page.getByRole("link", { name: "acme:matter-4711", exact: true }));
    await navigating(() => page.keyboard.press("Enter"));
    await follow("Memories");
    await shows(/<script>document.title='owned'<\/script><img/);
    await shows(/javascript:alert\(1\)/);
    assert.equal(await page.locator("main :is(script, img, iframe, b, u, a[href^=javascript], a[href*=ZgotmplZ])").count(), 0);
    await shot("search");

    await tabTo(page.getByLabel("Words"));
    await page.keyboard.type("notice period");
    await navigating(() => page.keyboard.press("Enter"));
    await shows(/2 results[^]*90-day/);
    await hides(/60-day/);
    for (const [known, valid, want] of [["2026-03-03", "", /60-day/], ["", "2026-03-03", /90-day/], ["", "2026-02-28", /60-day/], ["2025-01-01", "", /Nothing was recorded/]]) {
      if (!(await page.getByLabel("As known on").isVisible())) await unfold("Filters");
      await page.getByLabel("As known on").fill(known);
      await page.getByLabel("True on").fill(valid);
      await press("Search");
      await shows(want);
    }
    await page.getByLabel("As known on").fill("2026-03-03");
    await page.getByLabel("Type").selectOption("decision");
    await press("Search");
    await shows(/will renew/);
    await hides(/60-day/);
    await shot("as-of");

    await open("acme:matter-4711", "90");
    assert.deepEqual([await page.locator("del").innerText(), await page.locator("ins").innerText()], ["60", "90"]);
    assert.equal(await page.locator(".now figure a").getAttribute("href"), "https://dms.acme.example/4711/amendment-1.pdf");
    await shot("memory");

    await open("acme:matter-4711", "liability");
    await tabTo(page.getByText("Correct or update"));
    await page.keyboard.press("Enter");
    await tabTo(page.locator("textarea[name=content]"));
    await page.keyboard.press("ControlOrMeta+End");
    await page.keyboard.type(" And wilful default.");
    await tabTo(page.getByLabel("Reason", { exact: true }).first());
    await page.keyboard.type("Misread clause 9");
    await shot("correct");
    await navigating(() => page.keyboard.press("Enter"));
    await shows(/Saved as a new version[^]*Misread clause 9[^]*observed → corrected/);
    assert.equal(await page.locator("ins").innerText(), " And wilful default.");

    await open("acme:matter-4711", "markup");
    assert.match(await page.locator("textarea[name=content]").inputValue(), /<\/textarea><b>bold<\/b>$/);
    await redact();
    await shows(/Erased from every version[^]*Request 14/);
    assert.doesNotMatch(await page.content(), /markup|alert\(1\)/);
    await hides(/current/);
    await shot("redacted");
    await open("acme:matter-9", "hearing");
    await shows(/under a legal hold[^]*The hearing/);
    assert.deepEqual(await forms(), ["Correct or update", "Retract", "Quarantine"]);
    await shot("held");

    await follow("The firm");
    await shot("audit");
    assert.match(await page.locator("tbody tr").first().innerText(), /redact/);
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: /Download/ }).click()]);
    assert.match(await readFile(await download.path(), "utf8"), /,redact,os:/);
    await follow("Integrity");
    await shows(/The chain verifies/);
    await unfold("The public key");
    await shows(/BEGIN PUBLIC KEY/);
  },

  async deadline() {
    await follow("acme:matter-4711");
    await follow("Add a memory");
    await page.locator("[name=content]").fill("File the defence.");
    await page.getByLabel("Deadline").fill("2020-01-02");
    await page.getByLabel("File it under").selectOption("user-jdoe");
    await shot("add");
    await press("Add it");
    await follow("Home");
    await shows(/2 Jan 2020\s+\d+ days overdue\s+File the defence/);
    await shot("home");
    for (const [name, want] of [[/^Mark as done/, /Marked as done[^]*Nothing is overdue/], [/^Reopen/, /Reopened[^]*days overdue/]]) {
      await tabTo(page.getByRole("button", { name }));
      await navigating(() => page.keyboard.press("Enter"));
      await shows(want);
    }
    await unfold("Move");
    await page.getByLabel("New date").fill("2020-02-03");
    await press("Move it");
    await openFirst();
    await page.emulateMedia({ media: "print" });
    assert.equal(await page.locator("form:visible, button:visible, nav:visible").count(), 0);
    await page.emulateMedia({ media: "screen", colorScheme: "dark" });
    await follow("Brief");
    await shows(/3 Feb 2020[^]*will renew/);
    await shot("dark");
  },

  async reader() {
    await hides(/matter-9/);
    await open("acme:matter-4711", "renew");
    assert.deepEqual([await menu(), await parts(), await forms()], [["Home", "Matters"], ["Brief", "Deadlines", "Memories", "Timeline", "Parties"], []]);
  },

  async auditor() {
    assert.deepEqual(await parts(), ["Audit trail", "Who read what", "Integrity"]);
    await shows(/matter-4711/);
    await hides(/matter-9/);
    await follow("Integrity");
    await shows(/The chain verifies/);
  },

  async keysAltered() {
    await follow("Integrity");
    await shows(/The chain is broken at entry 1 of the ledger of holds and keys/);
    await hides(/matter-9/);
  },

  async tampered() {
    await follow("The firm");
    await follow("Integrity");
    await shows(/The chain is broken at entry 2 of acme:matter-4711:user-jdoe/);
    await shot("broken");
  },
};

try {
  await page.goto(link);
  await scenarios[scenario]();
  assert.deepEqual(surprises, []);
} finally {
  await browser.close();
}
