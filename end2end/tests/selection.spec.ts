import { expect, goTo, test } from "./fixtures";

test.use({ expectsRefusals: true });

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
  await goTo(page, "Messages");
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
  await page.locator(".page").getByRole("button", { name: "Discard" }).click();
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
  await expect(plan).toContainText("60 to payments, 1 duplicate skipped, 1 held");
  await plan.getByText("left open").click();
  await expect(plan.locator(".members")).toHaveText("#62 for #2");
  await plan.getByRole("button", { name: "Replay 60 messages" }).click();
  await expect(plan.locator(".figures dd")).toHaveText(["60", "2", "0", "0", "0"]);
  expect(await broker.takeAll("payments")).toHaveLength(60);
  await plan.getByRole("link", { name: "See each message's outcome" }).click();
  await page.getByRole("link", { name: "Skipped 2" }).click();
  await expect(rows).toHaveText([/#61.*Closed as a duplicate.*#1/, /#62.*other content.*#2/]);

  await goTo(page, "Groups");
  await rows.getByRole("button", { name: "Replay" }).click();
  await expect(plan.getByRole("button", { name: "Nothing to do" })).toBeDisabled();
  await plan.getByLabel("Force the held messages").click();
  await plan.getByLabel("Reason, for the audit", { exact: true }).fill("A top-up, not a copy");
  await plan.getByRole("button", { name: "Replay 1 message" }).click();
  await expect(page.getByRole("status")).toHaveText("Replayed 1 message");
  expect((await broker.takeAll("payments")).map((message) => `${message.content}`)).toEqual([
    "pay more",
  ]);
  await goTo(page, "Operations");
  await expect(rows).toHaveText([
    /Replay: 1 message.*Done/,
    /Replay: 62 messages.*60 done, 2 skipped/,
  ]);
});

test("a group shows what its messages share, and keeps a note", async ({ page, broker, nixie }) => {
  for (const order of [1, 2, 3])
    await broker.deadLetter(JSON.stringify({ order, currency: "X X" }));
  await nixie.captured(3);
  await goTo(page, "Groups");
  await expect(page.getByRole("img", { name: "3 messages in the last 24 hours" })).toBeVisible();
  await page
    .locator(".groups")
    .getByRole("link", { name: /Rejected/ })
    .click();
  await page.getByLabel("Note").fill("Rates are late");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("status")).toHaveText("Saved");
  await page.getByRole("link", { name: '"X X"' }).click();
  await expect(page.getByRole("combobox", { name: "Search" })).toHaveValue(
    'state:open group:1 body.currency:"X X"',
  );
  await expect(page.locator("tbody tr")).toHaveCount(3);
  await goTo(page, "Groups");
  await expect(page.locator("tbody tr")).toContainText("Rates are late");
});

test("a discard offers its undo", async ({ page, broker, nixie }) => {
  for (const id of ["a", "b"]) await broker.deadLetter("{}", { messageId: id });
  await nixie.captured(2);
  await goTo(page, "Messages");
  await expect(page.locator("tbody tr")).toHaveCount(2);
  await page.keyboard.type("jxjxd");
  await expect(page.getByRole("button", { name: "Discard 2 messages" })).toBeVisible();
  await expect(page.getByLabel("Reason")).toBeFocused();
  await page.keyboard.press("Enter");
  await page.keyboard.type("By mistake\n");
  await expect(page.getByRole("status")).toHaveText("Discarded 2 messagesUndo");
  await page.keyboard.press("z");
  await expect(page.getByRole("status")).toHaveText("Restored 2 messages");
  await expect(page.locator("tbody tr")).toHaveCount(2);
});

test("an action reaches only what the search, the row and the ticks all name", async ({
  page,
  broker,
  nixie,
}) => {
  for (const error of ["red", "red", "blue"])
    await broker.deadLetter(error, { headers: { "x-exception-message": error } });
  await nixie.captured(3);
  const plan = page.getByRole("dialog");
  for (const query of ["red OR(blue)", '"red"OR"blue"', "red OR 错“x OR blue”x OR blue"]) {
    await page.goto(`${nixie.url}/groups?q=${encodeURIComponent(query)}`);
    await page.getByRole("row", { name: /blue/ }).getByRole("button", { name: "Discard" }).click();
    await expect(plan.locator(".sentence")).toHaveText("1 to be discarded");
  }

  await page.goto(`${nixie.url}/messages?q=red`);
  await page.getByLabel("Select message 1").check();
  await page.getByRole("link", { name: "#2" }).click();
  await page.getByRole("link", { name: "Back to the list" }).click();
  await expect(page.getByRole("toolbar")).toContainText("1 selected");
  await page.keyboard.press("d");
  await expect(plan.getByRole("heading")).toHaveText("Discard #1");
  await expect(plan.locator(".subject")).toHaveText("Picked by handred in payments (1)");
  await page.reload();
  await nixie.reaches(4, "cancelled");
});

test("on a slow line, no typed key is lost and the outcome is still told", async ({
  page,
  broker,
  nixie,
}) => {
  await broker.deadLetter("{}");
  await nixie.captured(1);
  await goTo(page, "Messages");
  await expect(page.locator("tbody tr")).toHaveCount(1);
  const replies: (() => Promise<void>)[] = [];
  await page.route(/\/operations(\/1\/start)?$/, async (route) => {
    const response = await route.fetch();
    replies.push(() => route.fulfill({ response }));
  });
  const held = async (index: number) => {
    await expect.poll(() => replies.length).toBeGreaterThan(index);
    return replies[index];
  };
  await page.keyboard.type("jd");
  await page.keyboard.type("bad data");
  await (await held(0))();
  await expect(page.getByRole("button", { name: "Discard 1 message" })).toBeVisible();
  await page.keyboard.type(", twice\n");
  const answer = await held(1);
  await page.keyboard.press("Escape");
  await expect(page.getByRole("status")).toHaveText("Discarded 1 messageUndo");
  await answer();
  expect((await (await nixie.api("/audit")).json()).items[0].reason).toBe("bad data, twice");
});
