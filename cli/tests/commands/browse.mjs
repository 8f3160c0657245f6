// Uses a report in Chromium, and prints the text of each part as JSON.
// Arguments: the page, words to find a module by, and words to find a symbol by.

import assert from "node:assert";
import { execFileSync } from "node:child_process";
import { argv, stdout } from "node:process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [file, module, symbol] = argv.slice(2);
const address = pathToFileURL(file).href;
const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
try {
  const page = await browser.newPage({ offline: true });
  page.setDefaultTimeout(120_000);
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("request", (request) => request.url().startsWith(address) || troubles.push(request.url()));
  await page.goto(address);
  const shown = { caption: await page.innerText("#graph-caption") };

  await page.fill("#module-search", module);
  await page.waitForURL(/#imports$/);
  await page.click("#module a");
  await page.waitForSelector("#module h3");
  shown.module = await page.innerText("#module");

  // The first source path stands at three o'clock.
  const { width } = await page.locator("#graph").boundingBox();
  const before = page.url();
  await page.click("#graph", { position: { x: 0.82 * width, y: 0.5 * width } });
  await page.waitForURL((url) => url.href !== before);
  await page.reload();
  shown.clicked = await page.innerText("#module h3");

  await page.fill("#symbol-search", symbol);
  await page.waitForSelector("#found table");
  for (const id of ["title", "hot-spots", "near-misses", "links", "odr", "found"])
    shown[id] = await page.innerText(`#${id}`);
  assert.deepEqual(troubles, []);
  stdout.write(JSON.stringify(shown));
} finally {
  await browser.close();
}
