// The ledger, rules and alerts.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test as base, expect, goTo } from "./fixtures";
import { RECONCILIATION, writeSides } from "./incident";

const test = base.extend<{ heard: string[] }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from it.
  heard: async ({}, use) => use([]),
  config: async ({ heard }, use) => {
    const receiver = createServer(async (request, response) => {
      heard.push((await Array.fromAsync(request)).join(""));
      response.end("ok");
    }).listen(0, "127.0.0.1");
    await once(receiver, "listening");
    const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
    await use(`${RECONCILIATION}
      [alerts]
      console_url = "https://nixie.example"
      destinations = [{ name = "on call", kind = "slack", url = "${url}" }]`);
    receiver.close();
  },
});

const MARKUP = "<img src=x onerror=alert(1)>";

test("a discrepancy is found, repaired or dismissed, and resolves", async ({
  page,
  broker,
  nixie,
}) => {
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const row = (text: string) => page.getByRole("row").filter({ hasText: text });
  await writeSides(nixie.folder, ["ORD-1,10.00,paid", `${MARKUP},5,paid`], [`${MARKUP};5,01;paid`]);
  await goTo(page, "Ledger");
  await button("Run now").click();
  await expect(row(MARKUP)).toContainText("amount is 5, and 5.01 on the right");

  await row("ORD-1").getByRole("button", { name: "Repair" }).click();
  await page
    .getByRole("dialog")
    .getByRole("button", { name: /^Replay/ })
    .click();
  await nixie.reaches(1, "done");
  const sent = await broker.takeAll("payments");
  expect(sent.map(({ content }) => `${content}`)).toEqual(['{"amount":10.00,"order":"ORD-1"}']);

  await page.goto(`${nixie.url}/ledger`);
  await page.getByRole("link", { name: MARKUP }).click();
  await expect(page.locator("tr.differs")).toHaveText("amount55.01");
  await page.keyboard.press("d");
  await page.getByLabel("Reason").fill("A rounding fee");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("main")).toContainText("By ada: A rounding fee");

  await writeSides(nixie.folder, ["ORD-1,10.00,paid"], ["ORD-1;10;paid"]);
  await page.keyboard.press("Escape");
  await button("Run now").click();
  await page.getByRole("link", { name: "Run history" }).click();
  await expect(page.getByRole("main")).toContainText("0 differences, 1 resolved");
  await expect(page.locator("main img")).toHaveCount(0);
});

test("a rule shows what it matches, acts, and is paused", async ({
  page,
  broker,
  nixie,
  heard,
}) => {
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  for (const body of ["heartbeat 1", "heartbeat 2", "an order"]) await broker.deadLetter(body);
  await nixie.captured(3);
  await goTo(page, "Rules and alerts");
  await button("New rule").click();
  await page.getByLabel("Name", { exact: true }).fill(MARKUP);
  await page.getByLabel("Search", { exact: true }).fill("heartbeat");
  await page.getByLabel("Action").selectOption("discard");
  await expect(page.getByRole("dialog")).toContainText("2 open messages would fall under it");
  await button("Save the rule").click();
  await page.getByRole("link", { name: "Last operation" }).click();
  await expect(page.getByRole("main")).toContainText(`rule:${MARKUP}`);
  await nixie.reaches(1, "done");

  await page.goBack();
  await button("Pause").click();
  await expect(page.getByRole("main")).toContainText("Paused by ada.");
  await button("Send test").click();
  await expect(page.getByText("on call took the test")).toBeVisible();
  await expect.poll(() => heard.join()).toMatch(/A test alert/);
  await page.reload();
  await expect(page.getByRole("row").filter({ hasText: "on call" }).last()).toContainText("Sent");
  await expect(page.locator("main img")).toHaveCount(0);
});
