import { expect, test } from "./fixtures";

test("a dead-letter queue is found, mirrored and stopped", async ({ page, broker, nixie }) => {
  await broker.channel.assertQueue("refunds.parked");
  await broker.channel.assertQueue("refunds", {
    deadLetterExchange: "",
    deadLetterRoutingKey: "refunds.parked",
  });
  broker.channel.sendToQueue("refunds.parked", Buffer.from("{}"));
  await page.getByRole("link", { name: "Queues", exact: true }).click();
  const row = page.getByRole("row", { name: /refunds.parked/ });
  await expect(row.getByRole("cell").nth(2)).toContainText("refunds");

  const question = page.waitForEvent("dialog").then(async (dialog) => {
    await dialog.accept();
    return dialog.message();
  });
  await row.getByRole("button", { name: "Mirror" }).click();
  expect(await question).toContain("Nixie will empty refunds.parked");
  await nixie.captured(1);
  await expect(row).toContainText("Capturing");
  await row.getByRole("button", { name: "Stop" }).click();
  await expect(row).toContainText("Idle");
});
