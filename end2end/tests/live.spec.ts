import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, goTo, signIn, test } from "./fixtures";

test.use({ expectsRefusals: true });

/** A reverse proxy that serves only what is under /tools/nixie/. */
async function proxy(upstream: string, strips: boolean) {
  let [isDown, isSilent] = [false, false];
  const server = createServer((incoming, reply) => {
    const { url = "", method, headers } = incoming;
    if (isDown) return void incoming.socket.destroy();
    if (!url.startsWith("/tools/nixie/")) return void reply.writeHead(500).end();
    const path = strips ? url.slice("/tools/nixie".length) : url;
    const outgoing = request(upstream, { path, method, headers }, (answer) => {
      reply.writeHead(answer.statusCode ?? 502, answer.headers);
      answer.on("data", (bytes) => isSilent || reply.write(bytes));
      answer.on("end", () => isSilent || reply.end());
    });
    incoming.pipe(outgoing).on("error", () => reply.destroy());
    reply.on("close", () => outgoing.destroy());
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/tools/nixie`,
    /** As a network that drops every packet, and closes nothing. */
    setSilent(silent: boolean) {
      isSilent = silent;
    },
    setDown(down: boolean) {
      isDown = down;
      server.closeAllConnections();
    },
  };
}

for (const [kind, flags] of [
  ["strips", "--queue dlq"],
  ["keeps", "--queue dlq --base-path tools/nixie/"],
]) {
  test.describe(`behind a proxy that ${kind} its sub-path`, () => {
    test.use({ flags });

    test("links work, and a lost connection shows and heals", async ({ page, broker, nixie }) => {
      const front = await proxy(nixie.url, kind === "strips");
      await broker.deadLetter("{}", { messageId: "a" });
      await nixie.captured(1);
      await page.context().clearCookies();
      await page.goto(`${front.url}/messages/1/edit`);
      await signIn(page);
      await expect(page.getByLabel("Find")).toBeVisible();
      await goTo(page, "Overview");
      await page.getByRole("link", { name: /Rejected/ }).click();
      await page.reload();
      await page.getByRole("link", { name: "Open messages" }).click();
      await expect(page).toHaveURL(`${front.url}/messages?q=state:open%20group:1`);
      await expect(page.locator("tbody tr")).toHaveCount(1);
      expect((await page.context().cookies())[0].path).toBe("/tools/nixie/api/v1");

      front.setDown(true);
      await expect(page.getByRole("alert")).toContainText("The connection to Nixie is lost");
      await broker.deadLetter("{}", { messageId: "b" });
      await nixie.captured(2);
      front.setDown(false);
      await expect(page.getByRole("button", { name: "1 new" })).toBeVisible();
      await expect(page.getByRole("alert")).toBeHidden();
    });
  });
}

test("a connection that falls silent shows as lost, and heals", async ({ page, nixie }) => {
  const front = await proxy(nixie.url, true);
  await page.context().clearCookies();
  await page.goto(`${front.url}/queues`);
  await signIn(page);
  await expect(page.getByRole("link", { name: "Capturing 1 queue" })).toBeVisible();
  front.setSilent(true);
  await expect(page.getByRole("alert")).toContainText("is lost", { timeout: 40_000 });
  front.setSilent(false);
  await expect(page.getByRole("alert")).toBeHidden();
});

test("news changes rows, and never moves one", async ({ page, broker, nixie }) => {
  const fail = (error: string) =>
    broker.deadLetter(error, { headers: { "x-exception-message": error } });
  for (const error of ["first", "first", "second"]) await fail(error);
  await nixie.captured(3);
  await goTo(page, "Groups");
  const rows = page.locator("tbody tr");
  await expect(rows).toHaveText([/^2.*first/, /^1.*second/]);

  for (const error of ["second", "second", "third"]) await fail(error);
  await nixie.start({ action: "discard", query: "error:first" });
  await expect(rows).toHaveText([/^0.*first.*Cleared/, /^3.*second/]);
  await page.getByRole("button", { name: "1 new" }).click();
  await expect(rows).toHaveText([/^3.*second/, /^1.*third/]);

  await goTo(page, "Messages");
  await expect(rows).toHaveText([/#6/, /#5/, /#4/, /#3/]);
  for (let more = 0; more < 60; more++) await fail("more");
  await expect(page.getByRole("button", { name: "60 new" })).toBeVisible();
  await nixie.start({ action: "discard", ids: [5] });
  await expect(rows).toHaveText([/#6/, /#5.*no longer matches/, /#4/, /#3/]);
  await expect(page.getByRole("link", { name: "Open 63" })).toBeVisible();
});
