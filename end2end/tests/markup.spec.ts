import { expect, goTo, test } from "./fixtures";

const MARKUP = "<img/id=injected/src=x>";

test.use({ flags: `--queue dlq --name ${MARKUP}` });

test("markup stays text wherever it is shown", async ({ page, broker, nixie }) => {
  await broker.channel.assertQueue(MARKUP);
  await broker.channel.assertQueue(`${MARKUP}.dlq`);
  const vhost = broker.url.split("/").at(-1);
  const queue = JSON.stringify({ broker: "default", vhost, queue: `${MARKUP}.dlq` });
  const headers = { "content-type": "application/json" };
  await expect
    .poll(async () => (await nixie.api("/queues", { method: "POST", headers, body: queue })).ok)
    .toBe(true);
  const names = [MARKUP, "x-exception-message", "x-exception-stacktrace", "x-original-queue"];
  broker.channel.sendToQueue(`${MARKUP}.dlq`, Buffer.from(JSON.stringify({ [MARKUP]: MARKUP })), {
    messageId: MARKUP,
    type: MARKUP,
    headers: Object.fromEntries(names.map((name) => [name, MARKUP])),
  });
  await nixie.captured(1);
  await nixie.put("/groups/1", { note: MARKUP, owner: MARKUP });
  await nixie.put("/search/saved", { name: MARKUP, query: "" });
  const fixes = [{ set: { path: "more", value: MARKUP } }];
  await nixie.reaches(
    await nixie.start({ action: "repair", ids: [1], fixes, reason: MARKUP }),
    "done",
  );

  const isText = async (within = page.getByRole("main")) => {
    await expect(within).toContainText(MARKUP);
    await expect(page.locator('[aria-busy="true"]:visible')).toHaveCount(0);
    await expect(page.locator("img:not([src$='icon.svg'])")).toHaveCount(0);
  };
  const views = ["", "?view=text", "/edit"].map((view) => `messages/1${view}`);
  const lists = [
    "",
    "groups",
    "operations",
    "queues",
    "audit",
    `messages?open=1&column=body.${MARKUP}`,
  ];
  for (const path of [...views, ...lists, "groups/1", "operations/1"]) {
    await page.goto(`${nixie.url}/${path}`);
    await isText();
  }
  await goTo(page, "Messages");
  await expect(page.getByLabel("Select message 1")).toBeVisible();
  await page.keyboard.type("/origin:");
  await isText(page.getByRole("listbox"));
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Control+k");
  await isText(page.getByRole("dialog"));
  await page.keyboard.press("Escape");
  await page.keyboard.type("jr");
  await isText(page.getByRole("dialog"));
});
