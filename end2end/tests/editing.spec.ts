import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { expect, goTo, signIn, test } from "./fixtures";

test.use({ expectsRefusals: true });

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
    await expect(page.getByText("Saved as revision 1")).toBeVisible();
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
  await expect(page.getByLabel("Payload", { exact: true })).toContainText("00fe 0d0a");
  await page.getByRole("button", { name: "Revert" }).click();
  await expect(page.getByLabel("Payload", { exact: true })).toContainText("00ff 01");
});

test("an edit survives leaving, a reload and an ended session, and a stale one is a conflict", async ({
  page,
  broker,
  nixie,
}) => {
  await broker.deadLetter("original");
  await nixie.captured(1);
  await page.goto(`${nixie.url}/messages/1/edit`);
  await page.getByLabel("Body").fill("mine");
  await goTo(page, "Audit");
  await page.goBack();
  await expect(page.getByLabel("Body")).toHaveValue("mine");
  await nixie.edit(1, "theirs");
  page.once("dialog", (question) => question.accept());
  await page.reload();
  await expect(page.getByLabel("Body")).toHaveValue("mine");
  await page.request.post(`${nixie.url}/api/v1/sign-out`);
  await signIn(page);

  await page.getByRole("button", { name: "Save and replay" }).click();
  await expect(page.getByRole("alert")).toContainText("now at revision 1 by token:admin");
  await expect(page.locator("[data-change=added]")).toContainText("theirs");
  await expect(page.getByLabel("Body")).toHaveValue("mine");
  expect(await (await nixie.api("/messages/1/body")).text()).toBe("theirs");
  await page.getByRole("button", { name: "Save mine in its place" }).click();
  await expect(page.getByLabel("Payload", { exact: true })).toHaveText("mine");

  await page.getByRole("button", { name: "Edit" }).click();
  await page.getByLabel("Body").fill("final");
  await page.getByRole("button", { name: "Save and replay" }).click();
  await page.getByRole("button", { name: "Replay 1 message" }).click();
  await expect(page.getByText("Replayed to payments")).toBeVisible();
  expect((await broker.takeAll("payments")).map((message) => `${message.content}`)).toEqual([
    "final",
  ]);
});

test("the editor loads on demand, finds, replaces, and marks a mistake", async ({
  page,
  broker,
  nixie,
}) => {
  const scripts: string[] = [];
  page.on("request", (request) => scripts.push(new URL(request.url()).pathname));
  const lines = Array.from({ length: 2000 }, (_, index) => ({ sku: `名-${index}`, unit: "box" }));
  await broker.deadLetter(JSON.stringify({ lines }));
  await nixie.captured(1);
  await page.goto(`${nixie.url}/messages/1`);
  await expect(page.getByText("Timeline")).toBeVisible();
  expect(scripts).not.toContain("/editor.js");

  await page.keyboard.press("e");
  const [body, drawn] = [page.getByLabel("Body"), page.locator("code-editor .lines")];
  await expect(drawn.locator(".key").first()).toHaveText('"lines"');
  await page.keyboard.press("Control+f");
  await page.keyboard.type("名-1999");
  await expect(drawn.locator(".current")).toBeInViewport();
  await expect(page.getByText("1 of 1 found")).toBeVisible();
  await page.keyboard.press("Escape");
  await page.keyboard.type('x" oops');
  await expect(drawn.locator(".mistake")).toHaveText("oops");
  await expect(page.getByText(/no longer JSON.*line 8000/)).toBeVisible();
  await page.keyboard.press("Control+z");
  await expect(body).not.toHaveValue(/oops/);

  await page.getByRole("button", { name: "Revert" }).click();
  await page.getByRole("button", { name: "Save", exact: true }).click({ force: true });
  await expect(page.locator(".toast")).toHaveText("Nothing is changed yet.");
  await page.getByLabel("Find").fill('名-7"');
  await page.getByLabel("Replace with").fill('$&"');
  await page.keyboard.press("Enter");
  await expect(page.locator("[data-change=added] mark")).toHaveText("$&");
  await page.keyboard.press("Control+s");
  await expect(page.getByText("Edited, as revision 1")).toBeVisible();
  const saved = await (await nixie.api("/messages/1/body")).text();
  expect(saved).toBe(JSON.stringify({ lines }).replace('名-7"', () => '$&"'));
});

test("a mistake in XML is marked where it is", async ({ page, broker, nixie }) => {
  await broker.deadLetter("<order>\r\n  <city>😀</city>\r\n  <sum>1</sum>\r\n</order>");
  await nixie.captured(1);
  await page.goto(`${nixie.url}/messages/1/edit`);
  const text = page.getByLabel("Body");
  await text.fill((await text.inputValue()).replace("</sum>", "</sun>"));
  await expect(page.getByText("This is no longer XML")).toContainText("sun");
  await expect(page.locator(".gutter .wrong")).toHaveText("3");
  await expect(page.locator(".lines .mistake")).toHaveText("<");
  await page.getByRole("button", { name: "Revert" }).click();
  await expect(page.getByText("This is no longer XML")).toBeHidden();
});

const LARGE = Array.from({ length: 9000 }, (_, index) => ({ sku: `名-${index}`, unit: "box 😀" }));
const SHAPES = {
  "over many lines": JSON.stringify(LARGE, null, 2).replaceAll("\n", "\r\n"),
  // The space keeps the editor from indenting it.
  "on one line": ` ${JSON.stringify(LARGE)}`,
};

for (const [shape, original] of Object.entries(SHAPES)) {
  test.describe(`a large body ${shape}`, () => {
    test.use({ permissions: ["clipboard-read", "clipboard-write"] });
    const shown = original.replaceAll("\r\n", "\n");

    test.beforeEach(async ({ page, broker, nixie }) => {
      await broker.deadLetter(original);
      await nixie.captured(1);
      await page.goto(`${nixie.url}/messages/1/edit`);
      await expect(page.locator("code-sheet")).toBeFocused();
    });

    const select = async (page: Page, text: string) => {
      await page.getByLabel("Find").fill(text);
      await expect(page.locator(".lines .current").first()).toBeInViewport();
      await page.keyboard.press("Escape");
    };
    /** In one step, as every frame may draw the match anew. */
    const matchBox = (page: Page) =>
      page.evaluate(() =>
        document.querySelector(".lines .current")?.getBoundingClientRect().toJSON(),
      );
    const press = async (page: Page, ...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const save = async (page: Page) => {
      await page.keyboard.press("Control+s");
      await expect(page.getByText("Saved as revision 1")).toBeVisible();
      return (await page.request.get(new URL("/api/v1/messages/1/body", page.url()).href)).text();
    };
    /** A difference between texts this long would take minutes to print. */
    const expectSame = (text: string, wanted: string) => {
      let at = 0;
      while (at < wanted.length && text[at] === wanted[at]) at++;
      const around = (whole: string) => whole.slice(Math.max(at - 40, 0), at + 40);
      expect(around(text)).toBe(around(wanted));
    };

    test("takes keys, an input method and the mouse where they are aimed", async ({ page }) => {
      await select(page, "名-4000");
      await page.keyboard.type("g/j?xy");
      await press(page, "Backspace", "ArrowLeft", "Delete");
      const session = await page.context().newCDPSession(page);
      for (const text of ["n", "ni h"]) {
        const caret = { selectionStart: text.length, selectionEnd: text.length };
        await session.send("Input.imeSetComposition", { text, ...caret });
      }
      await expect(page.locator(".lines .composed")).toHaveText("ni h");
      await page.keyboard.insertText("你好");

      await select(page, '名-8000"');
      const box = await matchBox(page);
      await press(page, "ArrowRight");
      await page.mouse.click(box.x + 1, box.y + 8);
      await page.keyboard.type("!");
      await press(page, "Control+End", "Space", "Control+Home", "Space");
      const edited = original.replace("名-4000", "g/j?你好").replace("名-8000", "!名-8000");
      expectSame(await save(page), ` ${edited} `);
    });

    test("copies, pastes, replaces, and undoes it all", async ({ page }) => {
      await press(page, "Control+a", "Control+x");
      expectSame(await page.evaluate(() => navigator.clipboard.readText()), shown);
      await press(page, "Control+v");
      await expect(page.getByText("What changes")).toBeHidden();

      await press(page, "Backspace", "Enter");
      await page.getByLabel("Find").fill("box 😀");
      await page.getByLabel("Replace with").fill("crate");
      await press(page, "Enter");
      await select(page, '名-7000"');
      await page.keyboard.type('x" oops');
      await expect(page.locator(".lines .mistake")).toHaveText("oops");
      await press(page, ...Array(4).fill("Control+z"));
      await expect(page.getByText("What changes")).toBeHidden();

      await select(page, "名-8999");
      await page.keyboard.type("last");
      await press(page, "Control+z", "Control+Shift+z");
      expectSame(await save(page), original.replace("名-8999", "last"));
    });

    test("moves dragged text", async ({ page }) => {
      await select(page, "名-5000");
      const box = await matchBox(page);
      await select(page, "5000");
      const dragged = await matchBox(page);
      await page.mouse.move(dragged.x + 10, dragged.y + 8);
      await page.mouse.down();
      // The length of the press: a browser takes a quicker one for the start of a selection.
      await page.waitForTimeout(300);
      await page.mouse.move(dragged.x + dragged.width - box.width + 1, dragged.y + 8, { steps: 5 });
      await page.mouse.up();
      expectSame(await save(page), original.replace("名-5000", "5000名-"));
    });

    test("is a named field, and keeps a draft", async ({ page }) => {
      const body = page.getByRole("textbox", { name: "Body" });
      await select(page, "名-6000");
      await page.keyboard.type("reverted");
      await page.getByRole("button", { name: "Revert" }).click();
      await select(page, "名-6001");
      await page.keyboard.type("kept");
      await press(page, "Escape");
      await expect(body).not.toBeFocused();
      const { violations } = await new AxeBuilder({ page }).include("code-editor").analyze();
      expect(violations.map(({ id }) => id)).toEqual([]);

      page.once("dialog", (question) => question.accept());
      await page.reload();
      await expect(page.locator("code-sheet")).toBeFocused();
      await goTo(page, "Audit");
      await page.goBack();
      await expect(body).toContainText("kept");
      expectSame(await save(page), original.replace("名-6001", "kept"));
    });
  });
}
