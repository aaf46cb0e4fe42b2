// Times the console in Chromium. The server's benchmark runs it, with a Nixie full of messages.
// usage: node bench.mjs NIXIE_URL TOKEN BROKER_URL

import { chromium } from "@playwright/test";
import { connect } from "amqplib";

const [url, token, brokerUrl] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const broker = await connect(brokerUrl, { noDelay: true });
const channel = await broker.createConfirmChannel();
const page = await browser.newPage({
  viewport: { width: 1440, height: 900 },
  extraHTTPHeaders: { authorization: `Bearer ${token}` },
});

/** @param {string} what
 * @param {number[]} times */
function report(what, times) {
  times.sort((a, b) => a - b);
  const [median, slowest] = [times[times.length >> 1], times[times.length - 1]].map(Math.round);
  console.log(`    ${what}: ${median} ms, at most ${slowest}`);
}

/** Resolves with the time of the first frame after the element's text has changed.
 * @param {string} selector */
async function nextChange(selector) {
  const before = await page.evaluate((of) => document.querySelector(of)?.textContent, selector);
  /** @param {{ selector: string, before?: string }} watched
   * @returns {Promise<number>} */
  const wait = ({ selector, before }) =>
    new Promise((resolve) => {
      const look = () => {
        if ((document.querySelector(selector)?.textContent ?? before) === before)
          requestAnimationFrame(look);
        else setTimeout(() => resolve(Date.now()));
      };
      look();
    });
  return { at: page.evaluate(wait, { selector, before }) };
}

/** @param {string} selector
 * @param {() => Promise<unknown>} act */
async function timeUntilChanged(selector, act) {
  const times = [];
  for (let turn = 0; turn < 20; turn++) {
    const change = await nextChange(selector);
    const began = Date.now();
    await act();
    times.push((await change.at) - began);
    // As a person would, which also lets the console's own rest between requests end.
    await page.waitForTimeout(310 + turn * 7);
  }
  return times;
}

const began = Date.now();
await page.goto(`${url}/messages?q=`);
await page.locator("tbody tr").first().waitFor();
const firstPage = Date.now() - began;
const bytes = await page.evaluate(async () => {
  await document.fonts.ready;
  const entries = performance.getEntries();
  const sizes = entries.map((one) =>
    one instanceof PerformanceResourceTiming ? one.transferSize : 0,
  );
  return sizes.reduce((all, size) => all + size);
});
console.log(`    first load: ${Math.round(bytes / 1000)} kB, and the list after ${firstPage} ms`);

const next = () => page.keyboard.press("j");
report("to the next message, in the preview", await timeUntilChanged(".payload", next));
await page.keyboard.press("Enter");
await page.locator(".steps").waitFor();
await page.locator(".payload").waitFor();
report("to the next message, on its page", await timeUntilChanged(".payload", next));

/** @param {string} body */
const deadLetter = async (body) => {
  channel.sendToQueue("dlq", Buffer.from(body), { persistent: true });
  await channel.waitForConfirms();
};
await page.goto(`${url}/messages?q=`);
await page.locator("tbody tr").first().waitFor();
report(
  "from a dead letter to the screen",
  await timeUntilChanged(".total", () => deadLetter("{}")),
);

const lines = Array.from({ length: 220_000 }, (_, index) => ({
  sku: `SKU-${index}`,
  cents: index,
  in: true,
}));
const stored = await nextChange(".total");
await deadLetter(JSON.stringify({ lines }));
await stored.at;
await page.keyboard.press(".");
await page.locator(".unseen").waitFor({ state: "hidden" });
const longest = await page.evaluateHandle(() => {
  const longest = { task: 0 };
  new PerformanceObserver((tasks) => {
    longest.task = Math.max(longest.task, ...tasks.getEntries().map((task) => task.duration));
  }).observe({ type: "longtask" });
  return longest;
});
const opened = await nextChange(".payload");
const asked = Date.now();
await next();
const took = (await opened.at) - asked;
const size = await page.locator("[title^=SHA-256]").textContent();
for (const name of ["Text", "Hex"]) {
  const shown = await nextChange(".payload");
  await page.getByRole("button", { name }).click();
  await shown.at;
}
const { task } = await longest.jsonValue();
console.log(`    ${size}: opens in ${took} ms; longest freeze in any view, if over 50 ms: ${task}`);

const compact = JSON.stringify({ lines: lines.slice(0, 34_000) });
// The editor indents JSON only if it can give the same bytes back, which the space prevents.
for (const [shape, body] of [
  ["indented", compact],
  ["on one line", ` ${compact}`],
]) {
  await page.goto(`${url}/messages?q=`);
  await page.locator("tbody tr").first().waitFor();
  const arrived = await nextChange(".total");
  await deadLetter(body);
  await arrived.at;
  const newest = await (await page.request.get(`${url}/api/v1/messages?limit=1`)).json();
  await page.goto(`${url}/messages/${newest.items[0].id}/edit`);
  await page.locator(".lines span").first().waitFor();
  report(
    `a key in the editor, in 1.5 MB ${shape}`,
    await timeUntilChanged(".place", () => page.keyboard.press("Space")),
  );
}
await browser.close();
await broker.close();
