import { readFile } from "node:fs/promises";
import { expect, test } from "./fixtures";
import { incident } from "./incident";

const COUNT = 40_000;

test("an incident of 40,000 messages is cleared by keyboard alone", async ({
  page,
  broker,
  nixie,
}) => {
  test.setTimeout(600_000);
  const slow = expect.configure({ timeout: 240_000 });
  const { keyboard } = page;
  const [plan, worst] = [page.getByRole("dialog"), page.locator(".groups tbody tr").first()];
  await nixie.captured(await incident(broker.channel, COUNT));

  await test.step("find the group", async () => {
    await keyboard.type("gg");
    await expect(worst).toContainText(/40,000.*UnknownCurrencyException/);
    await keyboard.type("j\n");
    await expect(page.locator(".headers")).toContainText('body.currency"XXX" 100%');
    await keyboard.press("Escape");
    await expect(worst).toBeVisible();
  });

  await test.step("repair it", async () => {
    await keyboard.type("jf");
    await expect(plan.getByLabel("Path")).toBeFocused();
    await keyboard.type("currency");
    await keyboard.press("Tab");
    await keyboard.type("EUR\n");
    await slow(plan).toContainText("40,000 to be repaired");
    await expect(plan.getByLabel("Reason")).toBeFocused();
    await keyboard.type("The storefront sent XXX for euros\n");
    await slow(plan.getByRole("button", { name: "Replay the repaired messages" })).toBeFocused();
  });

  await test.step("replay it, and watch it finish in its row", async () => {
    await keyboard.press("Enter");
    await slow(plan).toContainText("40,000 to payments");
    await expect(plan.getByLabel("Reason")).toBeFocused();
    expect((await broker.channel.checkQueue("payments")).messageCount).toBe(0);
    await keyboard.type("Repaired\n");
    await expect(plan).toContainText(/a second, about .* left/);
    await keyboard.press("Escape");
    await expect(worst).toContainText(/Replay [\d,]+ of 40,000/);
    await slow(worst).toContainText("Cleared");
  });

  await test.step("read the audit", async () => {
    await keyboard.type("ga");
    await expect(page.locator(".audit tbody tr")).toContainText([
      /The replay was finished: 40,?000 done/,
      /ada.*Started the replay of 40,?000 messages.*Repaired/,
      /ada.*40,?000 messages.*The storefront sent XXX for euros/,
    ]);
    await keyboard.type("jjj\n");
    await expect(page.locator("[data-change=added]").first()).toContainText('"currency": "EUR"');
    const download = page.waitForEvent("download");
    await keyboard.press("Control+k");
    await keyboard.type("csv\n");
    expect(await readFile(await (await download).path(), "utf8")).toContain("XXX for euros");
  });

  const orders = new Set<string>();
  expect((await broker.channel.checkQueue("payments")).messageCount).toBe(COUNT);
  const take = (message: { content: Buffer } | null) => {
    const { order, currency } = JSON.parse(`${message?.content}`);
    if (currency === "EUR") orders.add(order);
  };
  await broker.channel.consume("payments", take, { noAck: true });
  await expect.poll(() => orders.size).toBe(COUNT);
});
