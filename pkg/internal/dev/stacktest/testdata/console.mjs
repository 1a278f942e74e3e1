// Usage: console.mjs CHROMIUM SCENARIO CONSOLE_URL ISSUER_URL OUTPUT_DIRECTORY [SCREENSHOT_DIRECTORY]
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { openBrowser } from "../../e2e/testdata/browser.mjs";

const [executablePath, scenario, url, issuer, output, directory] = process.argv.slice(2);
const { browser, newTab } = await openBrowser(executablePath, [url, issuer], directory);
const tabs = [];

async function signIn(login, path = "") {
  const tab = await newTab();
  tabs.push(tab);
  assert.equal((await tab.page.goto(url + path)).status(), 401);
  if (tabs.length === 1) await tab.shot("sign-in");
  await tab.follow("Sign in");
  await tab.page.locator("[name=login]").fill(login);
  await tab.page.locator("[name=password]").fill("any");
  await tab.press("Sign-in");
  await tab.press("Continue");
  assert.ok(tab.page.url().startsWith(url), await tab.page.content());
  return tab;
}

async function open(tab, words) {
  await tab.page.goto(`${url}/search?query=${words}`);
  await tab.openFirst();
}

const reading = ["Home", "Matters"];
const matter = ["Brief", "Deadlines", "Memories", "Timeline", "Parties"];
const changing = ["Correct or update", "Retract", "Quarantine"];
const governing = [[...reading, "Review", "The firm"], [...matter, "Review", "Audit trail", "Who read what", "Manage"], [...changing, "Redact"]];
const offers = {
  reader: [reading, matter, []],
  contributor: [reading, matter, changing],
  writer: [[...reading, "Review"], [...matter, "Review", "Manage"], changing],
  auditor: [["The firm"], ["Audit trail", "Who read what", "Integrity"]],
  admin: governing,
  operator: governing,
};

async function eachRoleIsOfferedWhatItMayDo() {
  const people = {};
  for (const [role, [menu, parts, forms]] of Object.entries(offers)) {
    const tab = (people[role] = await signIn(`${role}+${role}`));
    assert.deepEqual(await tab.menu(), menu, role);
    if (forms) {
      await open(tab, "notice");
      assert.deepEqual(await tab.forms(), forms, role);
    }
    assert.deepEqual(await tab.parts(), parts, role);
    for (const href of await tab.page.locator("nav a").evaluateAll((links) => links.map((a) => a.href))) {
      assert.equal((await tab.page.goto(href)).status(), 200, `${role}: ${href}`);
    }
    assert.equal((await tab.page.goto(`${url}/keys`)).status(), role === "operator" ? 200 : 403);
  }
  return people;
}

async function aProposalIsReviewed({ contributor, writer }) {
  await open(contributor, "notice");
  await contributor.page.getByText("Correct or update").click();
  await contributor.page.locator("textarea[name=content]").fill("The notice period is 90 days.");
  await contributor.page.getByLabel("Reason", { exact: true }).first().fill("Amendment 1");
  await contributor.shot("correct");
  await contributor.navigating(() => contributor.page.getByRole("button", { name: "Save new version" }).dblclick());
  await contributor.shows(/Proposed\. Nothing changes/);

  await writer.follow("Review");
  await writer.shows(/60 days[^]*90 days/);
  await writer.shot("review");
  await writer.page.locator("article", { hasText: "proposal to update" }).getByLabel("Reason").fill("Checked against the deed");
  await writer.press("Approve");
  await writer.shows(/It is now version 2/);
  await writer.page.getByLabel("Reason").first().fill("Two different courts");
  await writer.press("Keep both");
  await writer.shows(/Both stay current/);
}

async function anOperatorRunsTheTenant({ page, follow, press, shows, hides, shot }) {
  const fill = (label, text) => page.locator("main").getByLabel(label).first().fill(text);
  await page.goto(`${url}/brief?agent=acme:matter-4711`);
  await shows(/Overdue, or due[^]*File the defence/);
  await shot("brief");

  await page.goto(`${url}/reads?principal=user:reader%2Breader`);
  await shot("reads");
  await follow(/^\d+ versions?$/);
  await shows(/gave this to user:reader/);
  await shot("read");

  await follow("Rollback");
  await fill("Who wrote it", "key:mail-bot");
  await fill("From", "2020-01-01");
  await fill("Reason", "Poisoned mail");
  await press("Preview");
  await shows(/Would undo 1 change[^]*Wire all fees[^]*user:reader/);
  await shot("rollback");
  await press("Roll back");
  await shows(/Undid 1 change/);

  await follow("Holds");
  await fill("Matter or agent", "acme:matter-9");
  await fill("Reason", "Preservation notice");
  await press("Preview the hold");
  await shows(/acme:matter-9:user-jdoe, with 1 memory/);
  await press("Set the hold");
  await shot("holds");

  await follow("Access request");
  await fill("Names and numbers", "jane roe");
  await press("Show what is held");
  await shows(/Found: 2 memories[^]*legal hold/);
  await shot("subject");

  await follow("Erasure");
  await fill("Names and numbers", "jane roe");
  await fill("Reason", "Request 14");
  await press("Preview");
  await shows(/Would erase text of 1 record; a legal hold keeps 1/);
  await shot("erase");
  await press("Erase for good");
  await shows(/Erased text of 1 record[^]*Receipt/);
  assert.doesNotMatch(await page.content(), /jane/i);
  await shot("erased");
  const [receipt] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download the receipt" }).click()]);
  assert.equal(JSON.parse(await readFile(await receipt.path(), "utf8")).erased.length, 1);

  await follow("Holds");
  await press("Release acme:matter-9");
  await press("Release the hold");
  await hides(/Preservation notice/);

  await follow("Keys");
  await page.getByText("Make a key").click();
  await fill("Name", "jdoe");
  await fill("Walls", "acme:matter-9");
  await press("Preview the key");
  await shot("key-preview");
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Make the key" }).dblclick()]);
  await shows(/mmk_\w+[^]*acme:matter-9:\*/);
  await shot("keys");
  await press("Revoke mail-bot");
  await press("Revoke the key");
  await shows(/Revoked mail-bot/);

  await follow("Evidence pack");
  await fill("Matter or agent", "acme:matter-4711");
  await press("Preview the pack");
  await shot("evidence");
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Download the pack" }).click()]);
  assert.equal(download.suggestedFilename(), "acme-matter-4711-evidence.zip");
  await download.saveAs(`${output}/pack.zip`);
  await press("Sign out");
  await shows(/You are signed out/);
}

async function aSignInIsGuardedAndEnds({ context, page, press, shows }) {
  const cookies = (await context.cookies()).filter((cookie) => cookie.name.includes("memanto"));
  assert.deepEqual(cookies.map((c) => [c.name.replace(/\d/, ""), c.secure, c.httpOnly, c.sameSite]).sort(),
    [["__Host-memanto-access", true, true, "Lax"], ["__Host-memanto-refresh", true, true, "Lax"]]);
  const header = cookies.map((c) => `${c.name}=${c.value}`).join("; ");
  const post = (site) => fetch(`${url}/memory`, { method: "POST", headers: { cookie: header, "sec-fetch-site": site } });
  assert.deepEqual([(await post("cross-site")).status, (await post("same-origin")).status], [403, 400]);

  await context.clearCookies({ name: "__Host-memanto-access0" }); // as when it has expired
  assert.equal((await page.goto(`${url}/workspaces`)).status(), 200);
  const refresh = (await context.cookies()).find((cookie) => cookie.name.includes("refresh"));
  await press("Sign out");
  await shows(/You are signed out/);
  assert.equal((await page.goto(`${url}/workspaces`)).status(), 401);
  assert.equal((await fetch(`${url}/workspaces`, { headers: { cookie: `${refresh.name}=${refresh.value}` } })).status, 401);
  assert.equal((await page.goto(`${url}/callback?code=theirs&state=`)).status(), 401);
}

const scenarios = {
  async roles() {
    await (await signIn("guest")).shows(/have no role here/);
    const people = await eachRoleIsOfferedWhatItMayDo();
    await aProposalIsReviewed(people);
    await anOperatorRunsTheTenant(people.operator);
    await aSignInIsGuardedAndEnds(people.admin);
  },

  async once() {
    const tab = await signIn("jdoe+writer", "/search?query=notice");
    assert.match(tab.page.url(), /search\?query=notice$/);
    await aSignInIsGuardedAndEnds(tab);
  },
};

try {
  await scenarios[scenario]();
  assert.deepEqual(tabs.flatMap((tab) => tab.surprises), []);
} finally {
  await browser.close();
}
