// Every page and dialog, with realistic data, in both themes and on a phone. Each is checked with
// axe-core, and saved as a picture if NIXIE_SCREENSHOTS names a folder.

import { AxeBuilder } from "@axe-core/playwright";
import { expect, test } from "./fixtures";
import { incident, ORIGINS, RECONCILIATION, writeSides } from "./incident";

test.use({
  flags: "--queue dlq --name production",
  config: `${RECONCILIATION}
    [[origins]]
    queue = "*"
    business_key = ["type", "body.order"]
    approval.discard = 200`,
  deviceScaleFactor: process.env.NIXIE_SCREENSHOTS ? 1.5 : 1,
});

const LOOKS = [
  { name: "light", colorScheme: "light", width: 1440, height: 900 },
  { name: "dark", colorScheme: "dark", width: 1440, height: 900 },
  { name: "phone", colorScheme: "light", width: 390, height: 844 },
] as const;

test("every page is accessible, and fits its screen", async ({ page, broker, nixie }) => {
  test.setTimeout(500_000);
  const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });
  const inspect = async (view: string) => {
    await expect(page.locator('[aria-busy="true"]:visible, .loading:visible')).toHaveCount(0);
    for (const { name, colorScheme, ...size } of LOOKS) {
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await page.setViewportSize(size);
      const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
      const serious = violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .flatMap(({ id, nodes }) => nodes.slice(0, 3).map((node) => `${id}: ${node.html}`));
      expect.soft(serious, `${view}, ${name}`).toEqual([]);
      const width = await page.evaluate(() => document.documentElement.scrollWidth);
      expect.soft(width, `${view}, ${name}`).toBeLessThanOrEqual(size.width);
      const folder = process.env.NIXIE_SCREENSHOTS;
      if (folder) await page.screenshot({ path: `${folder}/${view}-${name}.png` });
    }
    await page.setViewportSize(LOOKS[0]);
  };
  const visit = async (view: string, path: string, shows: string | RegExp) => {
    await page.goto(`${nixie.url}/${path}`);
    await expect(page.getByRole("main")).toContainText(shows);
    await inspect(view);
  };
  await inspect("empty");

  for (const origin of ORIGINS) await broker.channel.assertQueue(origin);
  await broker.channel.assertQueue("refunds_error");
  await broker.channel.assertQueue("refunds");
  const total = await incident(broker.channel, 1200);
  await nixie.captured(total);
  const find = async (query: string) =>
    (await (await nixie.api(`/messages?limit=3&q=${query}`)).json()).items;
  const [sample, edited] = await find("body.currency:XXX");
  const [invoice] = await find("origin:invoices");
  const body = await (await nixie.api(`/messages/${edited.id}/body`)).text();
  await nixie.edit(edited.id, body.replace("XXX", "EUR"));
  await nixie.put(`/groups/${sample.group_id}`, {
    owner: "payments team",
    note: "The storefront's release sent XXX for euros. It is rolled back.",
  });
  await nixie.put("/search/saved", { name: "Gold customers", query: "body.customer.tier:gold" });
  const reason = "The card gateway is back";
  const timeouts = "state:open error:*Timeout*";
  await nixie.reaches(
    await nixie.start({ action: "replay", query: timeouts, reason, ramp: false }),
    "done",
  );
  const discard = { action: "discard", query: "reason:expired", reason: "Too late to notify" };
  await nixie.reaches(await nixie.start(discard), "done");
  const paused = await nixie.start({ action: "replay", query: "origin:shipping", rate: 1 });
  await nixie.post(`/operations/${paused}/pause`);
  const query = `state:open group:${invoice.group_id}`;
  await nixie.start({ action: "replay", query, start_at: "2999-01-01T00:00:00Z" });

  const asked = await nixie.start({
    action: "discard",
    query: "state:open body.currency:XXX",
    reason: "They were refunded by hand",
  });
  await nixie.invite("grace", "operator", ["payments", "invoices"]);
  await nixie.invite("auditor", "viewer");
  await nixie.post("/tokens", { name: "prometheus", role: "viewer", days: 90 });
  await writeSides(
    nixie.folder,
    [
      "ORD-10293,129.90,paid",
      "ORD-10311,58.00,refunded",
      "ORD-10340,1250.00,paid",
      "ORD-10377,9.50,paid",
    ],
    [
      "ORD-10311;58,00;paid",
      "ORD-10340;1.250,00;paid",
      "ORD-10340;1.250,00;paid",
      "ORD-10377;9,05;paid",
      "ORD-10402;77,00;paid",
    ],
  );
  await nixie.post("/reconciliations/card statement/run");
  await nixie.post("/rules", {
    name: "Gateway timeouts",
    action: "replay",
    query: "origin:payments error:*Timeout*",
    delays: ["1m", "10m", "1h"],
  });
  await nixie.post("/rules", {
    name: "Stale notifications",
    action: "discard",
    query: "reason:expired",
    delays: ["7d"],
  });

  await visit("overview", "", "awaiting approval");
  await visit("groups", "groups", "payments team");
  await visit("group", `groups/${sample.group_id}`, "body.currency");
  await visit("messages", "messages", "No exchange rate");
  await page.keyboard.type("/body.c");
  await expect(page.getByRole("option", { name: /body.currency/ })).toBeVisible();
  await inspect("completions");
  await visit("preview", `messages?open=${sample.id}`, "Timeline");
  await visit("columns", "messages?q=&column=body.total_cents&column=header.region", "apac");
  await page.getByLabel("Select this page").check();
  await inspect("selection");
  await button("Choose columns").click();
  await expect(page.getByLabel("body.currency")).toBeVisible();
  await inspect("column-picker");
  await visit("message", `messages/${edited.id}`, "Changes");

  await page.keyboard.press("e");
  const text = page.getByLabel("Body");
  await text.fill((await text.inputValue()).replace('"EUR",', '"USD"'));
  await page.getByLabel("Find").fill("cents");
  await expect(page.getByLabel("Differences")).toContainText("USD");
  await inspect("editor");
  await button("Revert").click();

  await page.goto(`${nixie.url}/groups/${sample.group_id}`);
  await button("Repair").click();
  await page.getByLabel("Path").fill("currency");
  await page.getByLabel("New value").fill("EUR");
  await button("Preview").click();
  await expect(page.getByRole("dialog")).toContainText('EUR"');
  await inspect("repair");
  await page.goto(`${nixie.url}/messages`);
  await expect(page.getByLabel(`Select message ${total}`)).toBeVisible();
  await page.keyboard.press("a");
  await page.keyboard.press("r");
  await page.getByRole("dialog").getByText("messages to payments").click();
  await inspect("plan");
  await page.keyboard.press("Escape");

  await visit("operations", "operations", reason);
  await visit("operation", `operations/${paused}`, "Paused by");
  await visit("approval", `operations/${asked}`, "Approve and discard");
  await page.goto(`${nixie.url}/api/v1/operations/1/report`);
  await inspect("report");
  await visit("ledger", "ledger", "ORD-10402");
  await visit("discrepancy", "ledger/3", "Messages with this key");
  await visit("runs", "ledger/runs", "5 differences");
  await visit("rules", "rules", "Gateway timeouts");
  await button("New rule").click();
  await expect(page.getByRole("dialog")).toContainText("would fall under it");
  await inspect("rule");
  await visit("admin", "admin", "prometheus");
  await button("Add a user").click();
  await page.getByLabel("Name", { exact: true }).fill("lin");
  await inspect("user");
  await button("Add the user").click();
  await expect(page.getByRole("dialog")).toContainText("sign-in#");
  await inspect("link");
  await visit("account", "account", "No tokens");
  await visit("queues", "queues", "refunds_error");
  await visit("doctor", "doctor", "checked");
  await page.goto(`${nixie.url}/api/v1/docs`);
  await page.getByText("Plan an operation").click();
  await inspect("api");
  await page.goto(`${nixie.url}/audit`);
  await page.getByText("What changed").click();
  await expect(page.getByLabel("Differences")).toBeVisible();
  await inspect("audit");
  await page.keyboard.press("Control+k");
  await inspect("palette");
  await page.keyboard.press("Escape");
  await page.keyboard.press("?");
  await inspect("keys");
  await page.keyboard.press("Escape");
  await button("Stop publishing").click();
  await inspect("question");
  await page.keyboard.press("Enter");
  await visit("not-found", "nowhere", "All publishing is stopped");
});
