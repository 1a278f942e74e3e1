// What the console's tests share: headless Chromium, and a look at each page at two widths.
import assert from "node:assert/strict";
import axe from "axe-core";
import { chromium } from "playwright-core";

// openBrowser notes any request that leaves the given addresses' origins. With a directory, it keeps screenshots.
export async function openBrowser(executablePath, addresses, directory) {
  const args = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath, args });
  const origins = addresses.map((address) => new URL(address).origin);

  async function newTab() {
    const context = await browser.newContext({ viewport: { width: 1280, height: 720 }, locale: "en-GB" });
    const page = await context.newPage();
    const surprises = [];
    const ours = () => page.url().startsWith(origins[0]);
    page.on("dialog", (dialog) => { surprises.push("a dialog"); dialog.dismiss(); });
    page.on("request", (request) => { if (ours() && !origins.includes(new URL(request.url()).origin)) surprises.push(request.url()); });
    page.on("console", (message) => { if (ours() && /Content.Security.Policy/.test(message.text())) surprises.push(message.text()); });

    // shot checks the page as it stands with axe, and that it fits a phone.
    async function shot(name) {
      await page.evaluate(axe.source);
      for (const width of [360, 1280]) {
        await page.setViewportSize({ width, height: 720 });
        const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"], preload: false }));
        assert.deepEqual(violations.map((v) => `${name} at ${width}: ${v.id} in ${v.nodes[0].html}`), []);
        assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} scrolls sideways at ${width}`);
        if (directory) await page.screenshot({ path: `${directory}/${name}-${width}.png`, fullPage: true });
      }
    }

    const text = () => page.locator("main").innerText();
    const navigating = (action) => Promise.all([page.waitForEvent("load"), action()]);
    return {
      context, page, surprises, shot, navigating,
      shows: async (pattern) => assert.match(await text(), pattern),
      hides: async (pattern) => assert.doesNotMatch(await text(), pattern),
      follow: (name) => navigating(() => page.getByRole("link", { name, exact: typeof name === "string" }).first().click()),
      press: (name) => navigating(() => page.getByRole("button", { name }).first().click()),
      menu: () => page.locator("header nav a").allInnerTexts(),
      parts: () => page.locator("main nav a").allInnerTexts(),
      forms: () => page.locator(".forms > details > summary").allInnerTexts(),
      unfold: (name) => page.locator("summary", { hasText: name }).first().click(),
      openFirst: () => navigating(() => page.locator("a.text[href^='./memory']").first().click()),
    };
  }
  return { browser, newTab };
}
