// Times, far from UTC.
import { expect, goTo, test } from "./fixtures";

test.use({ timezoneId: "Asia/Kathmandu" });

test("times turn local and UTC, and the audit takes local ones", async ({
  page,
  broker,
  nixie,
}) => {
  const time = { "!": "timestamp", value: Date.parse("2026-01-31T20:00:00Z") / 1000 };
  const death = { queue: "payments", reason: "rejected", count: 1, time };
  broker.channel.sendToQueue("dlq", Buffer.from("{}"), { headers: { "x-death": [death] } });
  await nixie.captured(1);
  await goTo(page, "Messages");
  const failed = page.locator("tbody time");
  await expect(failed).toHaveText("2026-02-01");
  await page.keyboard.press("t");
  await expect(failed).toHaveText("2026-02-01 01:45:00");
  await page.keyboard.press("t");
  await page.reload();
  await expect(failed).toHaveText("2026-01-31 20:00:00");

  await goTo(page, "Audit");
  await page.getByLabel("From, in local time").fill("2026-02-01T01:45");
  await page.getByRole("button", { name: "Filter" }).click();
  await expect(page).toHaveURL(/since=2026-01-31T20:00:00Z$/);
  await expect(page.locator("tbody tr")).toHaveCount(2);
  await page.getByLabel("Until").fill("2026-02-02T00:00");
  await page.getByRole("button", { name: "Filter" }).click();
  await page.reload();
  await expect(page.getByRole("heading", { name: "No entry matches" })).toBeVisible();
  await expect(page.getByLabel("Until")).toHaveValue("2026-02-02T00:00");
});
