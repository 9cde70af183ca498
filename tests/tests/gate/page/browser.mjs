// A person at the review page, in the system's Chromium. Arguments: where Playwright is, a scene's name, and its own.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const [tools, scene, ...given] = process.argv.slice(2);
/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(`${tools}/`)("playwright-core");

/** @param {string} script */
const sh = (script) => execFileSync("bash", ["-ec", script], { encoding: "utf8" }).trim();

const browser = await chromium.launch({
  executablePath: sh("command -v chromium"),
  args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const context = await browser.newContext({ viewport: { width: 1280, height: 860 } });
context.setDefaultTimeout(120_000);
const page = await context.newPage();

/** @type {string[]} */
const mishaps = [];
page.on("pageerror", (error) => mishaps.push(String(error)));
page.on("dialog", (dialog) => mishaps.push(`a script said ${dialog.message()}`));
page.on("console", (line) => line.text().includes("Content Security Policy") && mishaps.push(line.text()));
page.on("request", (request) => /^(file:|data:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || mishaps.push(request.url()));

/** @type {import("node:child_process").ChildProcess | undefined} */
let server;

async function stop() {
  if (server?.kill("SIGINT")) await once(server, "exit");
}

/** Starts `alp review`, and gives the file that it names. @param {string[]} names */
async function serve(...names) {
  await stop();
  const started = spawn("alp", ["review", ...names], { stdio: ["ignore", "pipe", "inherit"] });
  server = started;
  const [line] = await Promise.race([once(started.stdout, "data"), once(started, "exit")]);
  return String(line).trim();
}

/** @param {string[]} names */
async function open(...names) {
  await page.goto(`file://${await serve(...names)}`, { waitUntil: "commit" });
  await page.locator("h1").waitFor();
}

/** @param {string} selector @param {string | RegExp} text */
const sees = (selector, text) => page.locator(selector, { hasText: text }).filter({ visible: true }).first().waitFor();
/** @param {string} selector */
const texts = (selector) => page.locator(selector).allTextContents();
/** @param {string} name */
const click = (name) => page.getByRole("button", { name }).last().click();

/** @param {string} title */
async function choose(title) {
  await page.locator("#tasks .row", { hasText: title }).click();
  await sees("h1", title);
}

/** @param {string} text */
const clickNumber = (text) => page.locator(".diff:visible .line.new", { hasText: text }).first().click({ position: { x: 20, y: 10 } });

/** @param {string} name @param {string} reason */
async function decide(name, reason) {
  await click(name);
  await page.getByLabel("Reason").fill(reason);
  await page.keyboard.press("Enter");
}

const fitsAcross = () => page.locator("main").evaluate((main) => main.scrollWidth <= main.clientWidth && main.clientWidth <= innerWidth);

/** @type {Record<string, () => Promise<void>>} */
const scenes = {
  async morning() {
    await open();
    await sees("h1", "3 of 6 landed");
    assert.deepEqual(await texts(".entry .pill"), ["question", "dispute", "failure", "unproven", "proven", "proven"]);
    await sees(".entry pre", "No module named 'not_installed'");
    assert.equal(await page.locator("#top .sign.good").count(), 0);

    await choose("Drop accents");
    assert.deepEqual((await texts(".proof .pill")).slice(0, 4), ["fails", "passes", "passes", "passes"]);
    await sees("blockquote", "folds case");
    await sees(".added .k", "import");
    await sees(".attempt", /Attempt 1 failed.*Straße/);
    if (given[0]) {
      await page.setViewportSize({ width: 1560, height: 760 });
      await page.screenshot({ path: given[0] });
    }
    await page.getByText("Attempt 1", { exact: true }).click();
    await sees('.line[data-new="8"] .remark', "Straße becomes strae");
    await page.keyboard.press("e");
    await sees("h1", "Read days");

    // By keyboard alone.
    await sees(".added", "86400");
    for (const key of ["s", "n", "ArrowDown", "c"]) await page.keyboard.press(key);
    await page.keyboard.type("Weeks too, please.");
    const [before, after] = await Promise.all([".removed", ".added"].map((line) => page.locator(line).first().boundingBox()));
    assert(before && after && before.y === after.y && before.x < after.x, "the sides are not side by side");
    await page.reload();
    const comment = page.getByLabel("Comment on duration.py:5");
    await sees("#tasks .row", "1 unsent");
    await open();
    await choose("Read days");
    assert.equal(await comment.inputValue(), "Weeks too, please.");
    await sees("#tasks .row.read", "Drop accents");
    await page.keyboard.press("Control+Enter");
    await sees(".fresh", "604800");
    await sees(".attempt", "Weeks too, please.");
    await sees(".facts", "Landed");
    assert.equal(await comment.count(), 0);

    await choose("in a cache");
    await page.getByPlaceholder("Answer the worker").fill("Use sqlite.");
    await click("Send back");
    await choose("large sizes");
    await sees(".concern", /divides by 1000.*SI unit/s);
    await decide("Accept", "SI is right");
    await choose("an example");
    await decide("Reject", "Not a doctest");
    await sees(".concern", "a person rejected it: Not a doctest");

    await page.keyboard.press("o");
    await click("Merge 4 into main");
    await sees("dialog", "You have not read 3 of them");
    await page.keyboard.press("Enter");
    await sees(".concern.good", "Merging: done");

    await page.setViewportSize({ width: 360, height: 740 });
    assert(await fitsAcross());
    await page.locator(".entry a", { hasText: "Drop accents" }).click();
    await sees(".added", "unicodedata");
    assert(await fitsAcross());
  },

  // The task waits for the file that is given.
  async live() {
    await open();
    await sees("h1", "0 of 1 landed so far");
    await page.keyboard.press("j");
    await sees(".activity", "is working");
    writeFileSync(given[0], "");
    await sees("#top", /✓1 of 1 landed(?! so far)/);
    await sees(".added", "done");
  },

  async hostile() {
    const [hostile] = given;
    const staysText = async (/** @type {number} */ times) => {
      const foreign = "img, iframe, body script, [onerror], [onmouseover], [style], a:not([href^='#'])";
      assert.equal(await page.locator(foreign).count(), 0);
      const found = ((await page.locator("body").textContent()) ?? "").split(hostile).length - 1;
      assert(found >= times, `the text shows ${found} times`);
    };
    await open();
    await staysText(2);
    await page.keyboard.press("j");
    await clickNumber("alert");
    await page.keyboard.type(hostile);
    await sees("#tasks .row", "1 unsent");
    await page.reload();
    await sees(".line .remark", hostile);
    assert.equal(await page.locator(".line textarea").inputValue(), hostile);
    await staysText(12);
    await click("Send back");
    await sees(".facts", /Escalated.*2 attempts/);
    await decide("Reject", `--${hostile}`);
    await sees(".concern", `rejected it: --${hostile}`);
    await staysText(12);
    await page.goto(`file://${sh("alp queue report")}`);
    await staysText(12);
    assert.equal(await page.locator("script, button, textarea").count(), 0);
    await page.locator(".entry a").first().click();
    await sees(".added", hostile);
  },

  // The task that is given tries what it finds in the files that are named here.
  async strangers() {
    const doorway = await serve();
    const link = /http:[^"]+/.exec(readFileSync(doorway, "utf8"))?.[0] ?? "";
    const { origin } = new URL(link);
    writeFileSync("../known.json", JSON.stringify({ doorway, origin }));
    sh(`alp gate run ${given[0]}`);

    const isTurnedAway = async (/** @type {string} */ address) => {
      const stranger = await browser.newPage();
      await stranger.goto(address);
      await stranger.getByText("does not have the secret").waitFor();
      assert.equal(await stranger.locator("h1").count(), 0);
    };
    await isTurnedAway(origin);
    const asked = page.waitForRequest("**/api");
    await page.goto(link);
    await sees("h1", "the goal");
    await isTurnedAway(link);
    const secret = ((await (await asked).headerValue("authorization")) ?? "").replace("Bearer ", "");
    assert(!(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage, document.cookie, location.href]))).includes(secret));
    const tab = await context.newPage();
    await tab.goto(origin);
    await tab.getByRole("heading", { name: "the goal" }).waitFor();

    /** @param {string} from @param {object} call */
    const status = async (from, call) => {
      const headers = { Origin: from, Authorization: `Bearer ${secret}` };
      return (await fetch(`${origin}/api`, { method: "POST", headers, body: JSON.stringify(call) })).status;
    };
    const view = { call: "view", task: null, has: "" };
    assert.deepEqual([await status(origin, view), await status("http://site.example", view)], [200, 403]);
    assert.equal(await status(origin, { call: "act", action: "reject", task: 0, seen: "other work", reason: "no" }), 400);
    await stop();
    await sees("#notice", "has ended");
    assert(!existsSync(doorway));
  },

  async large() {
    await open();
    const last = page.locator('.line[data-new="20000"]');
    await last.waitFor({ state: "attached" });
    assert((await page.locator(".line .n").count()) < 2000, "it coloured what no one looks at");
    await last.scrollIntoViewIfNeeded();
    await sees('.line[data-new="20000"] .n', "20000");
    await clickNumber("= 20000");
    await page.getByLabel("Comment on big.py:20000").waitFor();
  },
};

try {
  await scenes[scene]();
  assert.deepEqual(mishaps, []);
} catch (error) {
  console.error(await page.locator("body").innerText());
  throw error;
} finally {
  await stop();
  await browser.close();
}
