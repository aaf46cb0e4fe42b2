import { expect, goTo, test } from "./fixtures";

test.use({ expectsRefusals: true, timezoneId: "Asia/Shanghai" });

test("a replay is scheduled, stopped by the switch, and then hurried", async ({
  page,
  broker,
  nixie,
}) => {
  for (const number of [1, 2, 3]) await broker.deadLetter(`${number}`);
  await nixie.captured(3);
  const plan = page.getByRole("dialog");
  await goTo(page, "Groups");
  await page.getByRole("button", { name: "Replay" }).click();
  await plan.getByText("1, 10 and 100 first, at full speed").click();
  await plan.getByLabel("Messages a second").fill("50");
  await plan.getByLabel("Not before").fill("2999-01-01T08:00");
  await plan.getByRole("button", { name: "Replay 3 messages" }).click();
  await expect(plan).toContainText("Waiting until 2999-01-01T00:00:00Z");
  await plan.getByRole("link", { name: "See each message's outcome" }).click();

  await page.getByRole("button", { name: "Stop publishing" }).click();
  await page.keyboard.type("The bank is down\n");
  await expect(page.locator(".banner")).toContainText("The bank is down");
  await page.getByRole("button", { name: "Resume" }).click();
  await expect(page.getByRole("alert")).toContainText("All publishing was stopped by ada");
  await page.getByRole("button", { name: "Allow publishing" }).click();
  await plan.getByRole("button", { name: "Allow publishing" }).click();
  await expect(plan).toBeHidden();

  await page.getByText("Pace", { exact: true }).click();
  await expect(page.getByLabel("Messages a second")).toHaveValue("50");
  await expect(page.getByLabel("Not before")).toHaveValue(/^2999-01-01T08:00/);
  await page.getByLabel("Not before").clear();
  await page.getByRole("button", { name: "Change the pace" }).click();
  await expect(page.getByRole("status")).toHaveText("The pace is changed");
  await page.getByRole("button", { name: "Resume" }).click();
  await expect(page.locator(".figures dd").first()).toHaveText("3");
  expect(await broker.takeAll("payments")).toHaveLength(3);
});
