import { expect, goTo, signIn, test } from "./fixtures";

test.use({ expectsRefusals: true });

const ORDER = '{"order":"ORD-1","id":10000000000000001,"amount":1.10,"currency":"XXX"}';
const TRACE =
  "org.x.Wrapper: failed\n\tat a.B(B.java:1)\nCaused by: com.shop.UnknownCurrency: XXX\n";

test("an operator signs in, inspects, edits, replays, discards, restores and reads the audit", async ({
  page,
  broker,
  nixie,
}) => {
  const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });
  const plan = page.getByRole("dialog");
  const rows = page.locator("tbody tr");

  await test.step("sign in", async () => {
    expect(page.url()).not.toContain("#");
    await button("Sign out").click();
    await signIn(page, "not the password");
    await expect(page.getByRole("alert")).toHaveText("The name or the password is wrong.");
    await signIn(page);
    await expect(page.getByRole("link", { name: "Capturing 1 queue" })).toBeVisible();
  });

  await test.step("find and inspect", async () => {
    const headers = {
      tenant: "acme",
      "x-exception-message": "No rate for XXX",
      "x-exception-stacktrace": TRACE,
    };
    await goTo(page, "Messages");
    await broker.deadLetter(ORDER, { messageId: "ORD-1", headers });
    await expect(rows).toHaveCount(1);
    await broker.deadLetter("test order", { messageId: "ORD-2" });
    await button("1 new").click();
    await expect(rows).toHaveCount(2);
    await page.getByRole("combobox", { name: "Search" }).fill("state:open body.currency:XXX");
    await page.keyboard.press("Enter");
    await expect(rows).toHaveCount(1);
    await expect(rows).toContainText("UnknownCurrency No rate for XXX");
    await page.getByRole("link", { name: "#1" }).click();
    await expect(page.getByLabel("Payload", { exact: true })).toContainText(
      "id: 10000000000000001",
    );
    await expect(page.getByLabel("Stack trace", { exact: true })).toContainText(
      "Caused by: com.shop.UnknownCurrency",
    );
    await expect(page.getByLabel("Causes")).toHaveText(
      /^com.shop.UnknownCurrency: XXXWrapped in org.x.Wrapper/,
    );
    await expect(page.getByText("Rejected by a consumer of payments")).toBeVisible();
    await expect(page.getByText("acme")).toBeVisible();
  });

  await test.step("edit", async () => {
    await page.getByRole("button", { name: "Edit" }).click();
    const body = page.getByLabel("Body");
    await body.fill((await body.inputValue()).replace("XXX", "EUR"));
    await button("Add a header").click();
    await page.getByLabel("Header name").last().fill("priority");
    await page.getByLabel("Header type").last().selectOption("i8");
    await page.getByLabel("Header value").last().fill("300");
    await button("Save").click();
    await expect(page.getByRole("alert")).toContainText("from -128 to 127");
    await page.getByLabel("Header value").last().fill("3");
    await page.getByLabel("Note").fill("The shop only sells in euros");
    await button("Save").click();
    await expect(page.getByText("Edited, as revision 1")).toBeVisible();
    await expect(page.locator("[data-change=removed]")).toHaveText([/"currency": "XXX"/]);
    await expect(page.locator("[data-change=added]")).toHaveText([
      /"currency": "EUR"/,
      /priority: 3 i8/,
    ]);
  });

  await test.step("replay", async () => {
    await button("Replay").click();
    await expect(plan).toContainText("1 message to payments");
    await plan.getByText(/changes on the way/).click();
    await expect(plan.getByText("Removes the header x-death")).toBeVisible();
    expect(await broker.takeAll("payments")).toEqual([]);
    await button("Replay 1 message").dblclick();
    await expect(page.getByText("Replayed to payments")).toBeVisible();

    const [arrived, ...more] = await broker.takeAll("payments");
    expect(arrived.content.toString()).toBe(ORDER.replace("XXX", "EUR"));
    expect(arrived.fields.routingKey).toBe("order.placed");
    expect(arrived.properties.messageId).toBe("ORD-1");
    expect(arrived.properties.headers).toEqual({
      tenant: "acme",
      priority: 3,
      "x-nixie-attempt": expect.any(String),
      "x-nixie-key": expect.any(String),
    });
    expect([more, await broker.takeAll("shipping")]).toEqual([[], []]);
  });

  await test.step("discard and restore", async () => {
    await goTo(page, "Messages");
    await page.getByLabel("Select message 2").check();
    await page.getByRole("toolbar").getByRole("button", { name: "Discard" }).click();
    await plan.getByLabel("Reason").fill("Only a test");
    await button("Discard 1 message").click();
    await expect(page.getByRole("heading", { name: "No open messages" })).toBeVisible();
    await page.getByRole("link", { name: "Discarded" }).click();
    await page.getByRole("link", { name: "#2" }).click();
    await button("Restore").click();
    await button("Restore 1 message").click();
    await expect(page.locator("h1 + .badge")).toHaveText("Open");
    expect((await (await nixie.api("/messages/2")).json()).state).toBe("open");
  });

  await test.step("audit", async () => {
    await goTo(page, "Audit");
    await expect(rows).toContainText([
      /ada.*Restored 1 message.*#2/,
      /ada.*Discarded 1 message.*Only a test.*#2/,
      /system:nixie.*The replay was finished: 1 done/,
      /ada.*Started the replay of 1 message.*#1/,
      /ada.*Edited the body and headers, as revision 1.*The shop only sells in euros/,
      /ada.*Signed in/,
      /ada.*Signed out/,
    ]);
    await page.getByLabel("Message or business key").fill("#2");
    await button("Filter").click();
    await expect(rows).toHaveCount(2);
  });
});

test("a replay that fails again comes back linked, and can be replayed again", async ({
  page,
  broker,
}) => {
  await broker.deadLetter("{}", { messageId: "ORD-1" });
  await goTo(page, "Messages");
  await page.getByRole("link", { name: "#1" }).click();
  for (const next of ["#2", "#3"]) {
    await page.getByRole("button", { name: "Replay" }).click();
    await page.getByRole("button", { name: "Replay 1 message" }).click();
    await expect(page.getByText("Replayed to payments")).toBeVisible();
    await expect(page.getByRole("dialog")).toBeHidden();
    await broker.reject();
    await page.locator(".note").getByRole("link", { name: next }).click();
    await expect(page.getByRole("heading", { name: `Message ${next}` })).toBeVisible();
  }
});

test("a typed target must be planned before anything is sent", async ({ page, broker }) => {
  await broker.deadLetter("{}");
  await goTo(page, "Messages");
  await page.getByRole("link", { name: "#1" }).click();
  await page.getByRole("button", { name: "Replay" }).click();
  await page.getByText("Send another way").click();
  await page.getByLabel("Target queue").fill("shipping");
  await expect(page.getByRole("button", { name: "Plan again first" })).toBeDisabled();
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Replay 1 message" }).click();
  await expect(page.getByText("Replayed to shipping")).toBeVisible();
  expect(await broker.takeAll("shipping")).toHaveLength(1);
  expect(await broker.takeAll("payments")).toEqual([]);
});

test("a replay that paused itself stays in view until someone decides", async ({
  page,
  broker,
  nixie,
}) => {
  for (const id of ["a", "b", "c"]) await broker.deadLetter("{}", { messageId: id });
  await nixie.captured(3);
  await broker.channel.consume(
    "payments",
    (message) => message && broker.channel.reject(message, false),
  );
  await nixie.start({ action: "replay", query: "state:open", rate: 1 });

  await page.getByRole("link", { name: "1 paused" }).click();
  await expect(page.getByText(/sent to payments failed again/)).toBeVisible();
  await page.getByRole("button", { name: "Cancel" }).click();
  await expect(page.getByText("Not run")).toBeVisible();
  await expect(page.getByRole("link", { name: "1 paused" })).toBeHidden();
});
