import { expect, goTo, test } from "./fixtures";

test.use({ expectsRefusals: true });

const order = (number: number, currency: string) =>
  `{"order":${number},"currency":"${currency}","amount":1.10}`;

test("one edit repairs its group, which is then replayed", async ({ page, broker, nixie }) => {
  for (const [number, currency] of ["XXX", "XXX", "XXX", "USD"].entries())
    await broker.deadLetter(order(number, currency));
  await nixie.captured(4);
  await nixie.edit(1, order(0, "EUR"));
  await page.goto(`${nixie.url}/messages/1`);

  const plan = page.getByRole("dialog");
  await page.getByRole("button", { name: "Repair its group the same way" }).click();
  await expect(plan.getByLabel("Only if it is")).toHaveValue('"XXX"');
  await expect(plan.locator(".verdicts li")).toHaveText([
    /2 messages to be repaired/,
    /1 message left alone.*An edit has already/,
    /1 message left alone.*There is nothing to change/,
  ]);
  await expect(plan.locator('[data-change="added"]').first()).toContainText('"currency": "EUR"');
  await plan.getByRole("button", { name: "Repair 2 messages" }).click();

  await plan.getByRole("button", { name: "Replay the repaired messages" }).click();
  await expect(plan).toContainText("0 waiting there, 0 consumers");
  await plan.getByRole("button", { name: "Replay 3 messages" }).click();
  await expect(page.getByRole("status")).toHaveText("Replayed 3 messages");
  expect((await broker.takeAll("payments")).map((message) => `${message.content}`)).toEqual([
    order(0, "EUR"),
    order(1, "EUR"),
    order(2, "EUR"),
  ]);
});

test("a repair is typed, previewed and undone", async ({ page, broker, nixie }) => {
  await broker.deadLetter(order(1, "XXX"));
  await nixie.captured(1);
  const body = async () => (await nixie.api("/messages/1/body")).text();
  const plan = page.getByRole("dialog");
  await goTo(page, "Groups");
  await page.getByRole("button", { name: "Repair" }).click();

  await plan.getByLabel("Path").fill("currency..");
  await plan.getByLabel("New value").fill("EUR");
  await plan.getByRole("button", { name: "Preview" }).click();
  await expect(plan.getByRole("alert")).toContainText("is not a path");
  await plan.getByLabel("Path").fill("currency");
  await plan.getByRole("button", { name: "Preview" }).click();
  await expect(plan.getByRole("button", { name: "Repair 1 message" })).toBeEnabled();

  await plan.getByRole("button", { name: "Add a change" }).click();
  await expect(plan.getByRole("button", { name: "Plan again first" })).toBeDisabled();
  await plan.getByLabel("Kind of change").last().selectOption("Convert value");
  await plan.getByLabel("Path").last().fill("amount");
  await plan.getByRole("button", { name: "Preview" }).click();
  await plan.getByRole("button", { name: "Repair 1 message" }).click();
  await expect.poll(body).toBe('{"order":1,"currency":"EUR","amount":"1.10"}');

  await plan.getByRole("button", { name: "Undo" }).click();
  await plan.getByRole("button", { name: "Undo the repair: 1 message" }).click();
  await expect.poll(body).toBe(order(1, "XXX"));
});
