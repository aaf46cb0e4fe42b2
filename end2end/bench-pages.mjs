// Prints how many milliseconds each page of the console takes to load and fill, as JSON.
// usage: node bench-pages.mjs NIXIE_URL TOKEN

import { chromium } from "@playwright/test";

const [url, token] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const page = await browser.newPage({
  viewport: { width: 1440, height: 900 },
  extraHTTPHeaders: { authorization: `Bearer ${token}` },
});

/** @param {string} path */
async function load(path) {
  await page.goto(url + path);
  await page.locator("main h1").waitFor({ state: "attached" });
  await page.waitForFunction(() => !document.querySelector(".skeleton, [aria-busy=true]"));
  return page.evaluate(
    () =>
      new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))),
  );
}

// The first load fills the cache.
await load("/");
const paths = [
  "/",
  "/groups",
  "/groups/1",
  "/messages?q=state:open",
  "/messages/42",
  "/messages/42/edit",
];
const times = [];
for (const path of [...paths, "/queues", "/doctor"]) times.push([`page ${path}`, await load(path)]);
console.log(JSON.stringify(times));
await browser.close();
