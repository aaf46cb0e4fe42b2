import { expect, test } from "./fixtures";

test("many messages are paged, selected and replayed, with duplicates skipped and a hold forced", async ({
  page,
  broker,
  nixie,
}) => {
  for (let number = 0; number < 60; number++)
    await broker.deadLetter("pay", { messageId: `${number}` });
  await broker.deadLetter("pay", { messageId: "0" });
  await broker.deadLetter("pay more", { messageId: "1" });
  await nixie.captured(62);
  await page.reload();
  const [rows, bar, plan] = [
    page.locator("tbody tr"),
    page.getByRole("toolbar"),
    page.getByRole("dialog"),
  ];

  await page.getByLabel("Select message 60").click();
  await page.getByLabel("Select message 56").click({ modifiers: ["Shift"] });
  await page.getByRole("link", { name: "Next page" }).click();
  await expect(rows).toHaveCount(12);
  await page.getByLabel("Select this page").check();
  await expect(bar).toContainText("17 selected");
  await page.goBack();
  await expect(rows).toHaveCount(50);

  await page.getByRole("link", { name: "#60" }).click();
  await page.getByRole("button", { name: "Discard" }).click();
  await expect(plan.getByRole("heading")).toHaveText("Discard #60");
  await page.goBack();
  await expect(plan).toBeHidden();
  await expect(bar).toContainText("17 selected");

  await bar.getByRole("button", { name: "Select all 62 matching" }).click();
  await page.getByLabel("Select message 60").click();
  await bar.getByRole("button", { name: "Discard" }).click();
  await expect(plan).toContainText("61 messages to be discarded");
  await page.keyboard.press("Escape");
  await page.getByLabel("Select message 60").click();
  await bar.getByRole("button", { name: "Replay" }).click();
  await expect(plan.locator(".verdicts li")).toHaveText([
    /60 messages to payments/,
    /1 message to be closed.*Its twin is in this plan/,
    /1 message left open.*same id but other content/,
  ]);
  await plan.getByRole("button", { name: "Replay 60 messages" }).click();
  await expect(plan.locator(".figures dd")).toHaveText(["60", "2", "0", "0", "0"]);
  expect(await broker.takeAll("payments")).toHaveLength(60);
  await plan.getByRole("link", { name: "See each message's outcome" }).click();
  await page.locator(".tabs").getByRole("link", { name: "Skipped" }).click();
  await expect(rows).toHaveText([/#61.*Closed as a duplicate.*#1/, /#62.*other content.*#2/]);

  await page.getByRole("link", { name: "Groups" }).click();
  await rows.getByRole("button", { name: "Replay" }).click();
  await expect(plan.getByRole("button", { name: "Nothing to do" })).toBeDisabled();
  await plan.getByLabel("Force the held messages").click();
  await plan.getByLabel("Reason, for the audit", { exact: true }).fill("A top-up, not a copy");
  await plan.getByRole("button", { name: "Replay 1 message" }).click();
  await expect(page.getByRole("status")).toHaveText("Replayed 1 message");
  expect((await broker.takeAll("payments")).map((message) => `${message.content}`)).toEqual([
    "pay more",
  ]);
  await page.getByRole("link", { name: "Operations" }).click();
  await expect(rows).toHaveText([
    /Replay: 1 message.*Done/,
    /Replay: 62 messages.*60 done, 2 skipped/,
  ]);
});

test("a search lives in the URL, and a mistake in it is pointed at", async ({
  page,
  broker,
  nixie,
}) => {
  await broker.deadLetter("up 100%25 & more+", { messageId: "a" });
  await broker.deadLetter("other", { messageId: "b" });
  await nixie.captured(2);
  const search = async (query: string) => {
    await page.getByRole("searchbox").fill(query);
    await page.keyboard.press("Enter");
  };
  await search('"100%25 & more+"');
  await expect(page.locator("tbody tr")).toHaveText([/#1/]);
  await page.reload();
  await expect(page.getByRole("searchbox")).toHaveValue('"100%25 & more+"');
  await page.getByRole("link", { name: "Open", exact: true }).click();
  await expect(page.getByRole("searchbox")).toHaveValue('state:open "100%25 & more+"');

  await search("state:open orgin:payments");
  await expect(page.locator("mark")).toHaveText("orgin:payments");
  await expect(page.getByRole("alert")).toContainText('There is no field "orgin"');
  await expect(page.locator("tbody tr")).toHaveCount(0);
});

test("a group shows what its messages share, and keeps a note", async ({ page, broker, nixie }) => {
  for (const order of [1, 2, 3])
    await broker.deadLetter(JSON.stringify({ order, currency: "X X" }));
  await nixie.captured(3);
  await page.getByRole("link", { name: "Groups" }).click();
  await expect(page.getByRole("img", { name: "3 messages in the last 24 hours" })).toBeVisible();
  await page.getByRole("link", { name: /Rejected/ }).click();
  await page.getByLabel("Note").fill("Rates are late");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("status")).toHaveText("Saved");
  await page.getByRole("link", { name: '"X X"' }).click();
  await expect(page.getByRole("searchbox")).toHaveValue('state:open group:1 body.currency:"X X"');
  await expect(page.locator("tbody tr")).toHaveCount(3);
  await page.getByRole("link", { name: "Groups" }).click();
  await expect(page.locator("tbody tr")).toContainText("Rates are late");
});
