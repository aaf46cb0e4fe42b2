import { expect, goTo, test } from "./fixtures";
import { incident } from "./incident";

test.use({ expectsRefusals: true, permissions: ["clipboard-read", "clipboard-write"] });

test("a search lives in the URL, and a mistake in it is pointed at", async ({
  page,
  broker,
  nixie,
}) => {
  await broker.deadLetter("up 100%25 & more+", { messageId: "a" });
  await broker.deadLetter("other", { messageId: "b" });
  await nixie.captured(2);
  await goTo(page, "Messages");
  const search = async (query: string) => {
    await page.getByRole("combobox", { name: "Search" }).fill(query);
    await page.keyboard.press("Enter");
  };
  await search('"100%25 & more+"');
  await expect(page.locator("tbody tr")).toHaveText([/#1/]);
  await page.reload();
  await expect(page.getByRole("combobox", { name: "Search" })).toHaveValue('"100%25 & more+"');
  await page.getByRole("link", { name: "Open 1" }).click();
  await expect(page.getByRole("combobox", { name: "Search" })).toHaveValue(
    'state:open "100%25 & more+"',
  );

  await search("state:open orgin:payments");
  await expect(page.locator("mark")).toHaveText("orgin:payments");
  await expect(page.getByRole("alert")).toContainText('There is no field "orgin"');
  await expect(page.locator("tbody tr")).toHaveCount(0);
});

test("the box completes fields, paths and values, and facets narrow", async ({
  page,
  broker,
  nixie,
}) => {
  await nixie.captured(await incident(broker.channel, 100));
  await goTo(page, "Messages");
  const [box, total] = [page.getByRole("combobox", { name: "Search" }), page.locator(".total")];
  await expect(total).toHaveText("170 messages");
  await page.keyboard.type("/ship_to.ci");
  await expect(page.getByRole("option")).toHaveText([/body.ship_to.city/]);
  await page.keyboard.press("Tab");
  await page.getByRole("option", { name: "杭州" }).click();
  await page.keyboard.type("state:opne");
  await expect(page.locator("mark")).toHaveText("opne");
  await expect(page.getByText(/There is no state/)).toBeVisible();
  for (let left = "state:opne".length; left > 0; left--) await page.keyboard.press("Backspace");
  await page.keyboard.press("Enter");
  await expect(total).toHaveText("57 messages");

  const facet = page
    .getByRole("navigation", { name: "Filters" })
    .getByRole("link", { name: /^shipping/ });
  const count = (await facet.locator(".count").textContent()) as string;
  await facet.click();
  await expect(box).toHaveValue("state:open body.ship_to.city:杭州 origin:shipping");
  await expect(total).toHaveText(`${count} messages`);
  await facet.click();
  await expect(total).toHaveText("57 messages");
});

test("a search is saved with its columns", async ({ page, broker, nixie }) => {
  await broker.deadLetter('{"id":10000000000000001,"lines":[{"sku":"a"},{"sku":"b"}]}', {
    headers: { tenant: "acme" },
  });
  await nixie.captured(1);
  await goTo(page, "Messages");
  const button = (name: string) => page.getByRole("button", { name });
  await button("Choose columns").click();
  await page.getByLabel("body.id").check();
  await page.getByLabel("header.tenant").check();
  await page.getByLabel("Path or header").fill("lines.sku");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await button("Save the search").click();
  await page.keyboard.type("Wide\n");
  await goTo(page, "Audit");
  await page.getByRole("link", { name: "Wide" }).click();
  await expect(page.locator("tbody code")).toHaveText(["10000000000000001", "acme", "a, b"]);
  await button("Delete the saved search").click();
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await expect(page.getByRole("link", { name: "Wide" })).toBeHidden();
});

test("a message is previewed, stepped through, copied and filtered by", async ({
  page,
  broker,
  nixie,
}) => {
  const body = '{"ship to":{"zip":"007"},"amount":1.10}';
  for (const id of ["a", "a"]) await broker.deadLetter(body, { messageId: id });
  await broker.deadLetter('{"ship to":{"zip":7}}', { messageId: "b" });
  await nixie.captured(3);
  await goTo(page, "Messages");
  await expect(page.locator("tbody tr")).toHaveCount(3);
  await page.keyboard.type("jj");
  const preview = page.getByRole("region", { name: "Preview" });
  await expect(preview.locator(".twins li")).toHaveText([/#1/]);
  await page.reload();
  await expect(page.locator("#message-2")).toBeFocused();

  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Message #2" })).toBeVisible();
  await page.keyboard.press("j");
  await expect(page.locator(".twins li")).toHaveText([/#2/]);
  await page.getByRole("button", { name: "Copy the payload" }).click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(body);
  await page.getByRole("button", { name: "Hex" }).click();
  await expect(page.getByLabel("Payload", { exact: true })).toContainText("7b22 7368");
  await page.keyboard.press("Escape");
  await expect(page.locator("#message-1")).toBeFocused();
  await preview.getByRole("link", { name: '"007"' }).click();
  await expect(page.locator("tbody tr")).toHaveText([/#2/, /#1/]);
});

test("a drag across the chart lists what failed then", async ({ page, broker, nixie }) => {
  await nixie.captured(await incident(broker.channel, 100));
  await expect(page.locator(".legend")).toContainText("Failed 170");
  const { x, y, width } = (await page.locator(".plot").boundingBox()) as DOMRect;
  await page.mouse.move(x + width * 0.4, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.6, y + 20);
  await expect(page.locator(".legend")).not.toContainText("Failed 170");
  const count = Number(await page.locator(".legend strong").first().textContent());
  await page.mouse.up();
  expect(count).toBeGreaterThan(41);
  await expect(page.locator(".total")).toHaveText(`${count} messages`);
});
