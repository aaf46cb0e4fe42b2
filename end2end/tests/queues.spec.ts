import { expect, goTo, test } from "./fixtures";

test("a dead-letter queue is found, mirrored and stopped", async ({ page, broker, nixie }) => {
  await broker.channel.assertQueue("refunds.parked");
  await broker.channel.assertQueue("refunds", {
    deadLetterExchange: "",
    deadLetterRoutingKey: "refunds.parked",
  });
  broker.channel.sendToQueue("refunds.parked", Buffer.from("{}"));
  await goTo(page, "Queues");
  const row = page.getByRole("row", { name: /refunds.parked/ });
  await expect(row.getByRole("cell").nth(2)).toContainText("refunds");

  await row.getByRole("button", { name: "Mirror" }).click();
  await expect(page.getByRole("dialog")).toContainText("Nixie will empty refunds.parked");
  await page.getByRole("button", { name: "Mirror the queue" }).click();
  await nixie.captured(1);
  await expect(row).toContainText("Capturing");
  await row.getByRole("button", { name: "Stop" }).click();
  await expect(page.getByRole("dialog")).toContainText("will stay in refunds.parked");
  await page.getByRole("button", { name: "Stop mirroring" }).click();
  await expect(row).toContainText("Idle");
});

test("a stopped queue gets its messages back", async ({ page, broker, nixie }) => {
  await broker.deadLetter("pay");
  await nixie.captured(1);
  await goTo(page, "Queues");
  await page.getByRole("button", { name: "Stop", exact: true }).click();
  await page.getByRole("button", { name: "Stop mirroring" }).click();
  await expect(page.getByRole("row", { name: /dlq/ })).toContainText("Idle");
  await page.getByRole("button", { name: "Return" }).click();
  await page.getByRole("button", { name: "Return 1 message" }).click();
  await expect(page.getByRole("status")).toHaveText("Returned 1 message");
  const [returned] = await broker.takeAll("dlq");
  expect(returned.properties.headers?.["x-first-death-queue"]).toBe("payments");
});

test.describe("an empty install", () => {
  test.use({ flags: "" });

  test("leads to the first queue", async ({ page, broker }) => {
    await broker.deadLetter("{}");
    await page.getByRole("button", { name: "Mirror" }).click();
    await page.getByRole("button", { name: "Mirror the queue" }).click();
    await expect(page.locator(".worst tbody tr")).toHaveText([/1.*Rejected.*payments/]);
  });
});
