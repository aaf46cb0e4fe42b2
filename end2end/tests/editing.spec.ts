import { expect, signIn, test } from "./fixtures";

test("an edit changes only the bytes that were edited", async ({ page, broker, nixie }) => {
  const bodies = [
    '{"a": 1.10, "b": ["old", "x, y"]}',
    '{\r\n\t"b": "old"\r\n}\r\n',
    "\ufeffone\r\nold\nthree\r",
    '{ "b" : "old" }\n',
  ];
  for (const [index, original] of bodies.entries()) {
    await broker.deadLetter(original);
    await nixie.captured(index + 1);
    await page.goto(`${nixie.url}/messages/${index + 1}/edit`);
    const body = page.getByLabel("Body");
    await body.fill((await body.inputValue()).replace("old", "新"));
    await page.getByRole("button", { name: "Save", exact: true }).click();
    await expect(page.getByRole("status")).toHaveText("Saved as revision 1");
    const saved = await (await nixie.api(`/messages/${index + 1}/body`)).arrayBuffer();
    expect(Buffer.from(saved)).toEqual(Buffer.from(original.replace("old", "新")));
  }
});

test("a binary body is replaced by upload", async ({ page, broker, nixie }) => {
  await broker.deadLetter(Buffer.from([0, 255, 1]));
  await nixie.captured(1);
  await page.goto(`${nixie.url}/messages/1/edit`);
  const buffer = Buffer.from([0, 254, 13, 10]);
  await page
    .getByLabel("replace it with a file")
    .setInputFiles({ name: "fixed", mimeType: "", buffer });
  await expect(page.getByLabel("Payload")).toContainText("00fe 0d0a");
  await page.getByRole("button", { name: "Revert" }).click();
  await expect(page.getByLabel("Payload")).toContainText("00ff 01");
});

test("an edit survives leaving and an ended session, and a stale one is a conflict", async ({
  page,
  broker,
  nixie,
}) => {
  await broker.deadLetter("original");
  await nixie.captured(1);
  await page.goto(`${nixie.url}/messages/1/edit`);
  await page.getByLabel("Body").fill("mine");
  await page.getByRole("link", { name: "Audit" }).click();
  await page.goBack();
  await expect(page.getByLabel("Body")).toHaveValue("mine");
  await page.context().clearCookies();
  await signIn(page);
  await nixie.api("/messages/1/body", {
    method: "PUT",
    headers: { "if-match": '"0"' },
    body: "theirs",
  });

  await page.getByRole("button", { name: "Save and replay" }).click();
  await expect(page.getByRole("alert")).toContainText("now at revision 1 by token:admin");
  await expect(page.locator("[data-change=added]")).toContainText("theirs");
  await expect(page.getByLabel("Body")).toHaveValue("mine");
  expect(await (await nixie.api("/messages/1/body")).text()).toBe("theirs");
  await page.getByRole("button", { name: "Save mine in its place" }).click();
  await expect(page.getByLabel("Payload")).toHaveText("mine");

  await page.getByRole("link", { name: "Edit" }).click();
  await page.getByLabel("Body").fill("final");
  await page.getByRole("button", { name: "Save and replay" }).click();
  await page.getByRole("button", { name: "Replay 1 message" }).click();
  await expect(page.getByText("Replayed to payments")).toBeVisible();
  expect((await broker.takeAll("payments")).map((message) => `${message.content}`)).toEqual([
    "final",
  ]);
});

test("markup in a message stays text on every page", async ({ page, broker, nixie }) => {
  const markup = '<img id="injected" src="/x">';
  const names = [markup, "x-exception-message", "x-exception-stacktrace", "x-original-queue"];
  const headers = Object.fromEntries(names.map((name) => [name, markup]));
  await broker.deadLetter(markup, { messageId: markup, type: markup, headers });
  await page.getByLabel("Select message 1").check();
  await page.getByRole("button", { name: "Discard" }).click();
  await page.getByLabel("Reason").fill(markup);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("status")).toHaveText("Discarded 1 message");

  for (const path of [
    "messages?q=",
    "messages/1",
    "groups?q=",
    "groups/1",
    "operations/1",
    "audit",
  ]) {
    await page.goto(`${nixie.url}/${path}`);
    await expect(page.getByRole("main")).toContainText(markup);
    await expect(page.locator("#injected")).toHaveCount(0);
  }
});
