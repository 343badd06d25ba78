// The page under an impatient hand, on a phone, and by keyboard alone.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { LONG_NOTE, U1, amounts, browser, open, server } from "./demo.js";
import { column, hold, openTab, shows } from "./support.js";

const PHONE = { width: 390, height: 750 };
const DESK = { width: 1280, height: 800 };

test("Next stays where it is while the total, the summary and the chart arrive", async (t) => {
  for (const viewport of [DESK, PHONE]) {
    const page = await openTab(t, browser, server.url, { viewport });
    const release = await hold(page, "{count,summary,timeline,explain}");
    await page.goto(`${U1}&size=2&sum=amount&by=status`);
    await shows(page, "#position", /^Rows 1–2$/);
    const before = await page.getByLabel("Next page").boundingBox();
    release();
    for (const part of ["#numbers :text('617')", "#groups button", "#bars button", "#cost:not(:empty)"]) await page.locator(part).first().waitFor({ state: "attached" });
    assert.deepEqual(await page.getByLabel("Next page").boundingBox(), before);
  }
});

test("what is pressed during a load acts on the page that is coming", async (t) => {
  const page = await open(t, U1);
  await shows(page, "#position", "Rows 1–20 of");
  let release = await hold(page, "page");
  for (let press = 0; press < 5; press++) await page.keyboard.press("ArrowRight");
  release();
  await shows(page, "#position", "Rows 101–120 of");
  assert.deepEqual(await column(page, "amount"), amounts("--page", "6"));

  release = await hold(page, "page");
  await page.getByRole("button", { name: "Reverse" }).click();
  await page.getByLabel("Next page").click();
  release();
  await shows(page, "#position", "Rows 21–40 of");
  assert.deepEqual(await column(page, "amount"), amounts("--reverse", "--page", "2"));
});

test("a failed chart, summary or detail can be tried again", async (t) => {
  const page = await openTab(t, browser, server.url);
  for (const route of ["timeline", "summary", "row"]) await page.route(`**/${route}`, (request) => request.abort(), { times: 1 });
  await page.goto(`${U1}&by=status`);
  const retry = (part) => page.locator(part).getByRole("button", { name: "Try again" }).click();
  await retry("#chart");
  await shows(page, "#chart-title", "Rows per week");
  await retry("#summary");
  await shows(page, "#groups", "paid");
  await page.locator("tbody tr").first().click();
  await retry("#detail");
  await shows(page, "#detail", "stored as");
});

test("a phone shows every row, keys scroll sideways, and paging keeps the focus", async (t) => {
  const page = await open(t, U1, { viewport: PHONE });
  const grid = page.locator("#grid.wide");
  await shows(page, "#position", "Rows 1–20 of");
  assert.equal(await grid.evaluate((box) => box.scrollHeight - box.clientHeight), 0);
  await page.keyboard.type("jl");
  const scrolled = await grid.evaluate((box) => box.scrollLeft);
  assert.ok(scrolled > 0);
  await page.keyboard.press("ArrowRight");
  await shows(page, "#position", "Rows 21–40 of");
  await shows(page, "tr:focus", /^21u1/);
  assert.equal(await grid.evaluate((box) => box.scrollLeft), scrolled);
  await page.keyboard.press("h");
  assert.equal(await grid.evaluate((box) => box.scrollLeft), 0);

  await page.getByLabel("Last page").press("Enter");
  await shows(page, "#position", "Rows 1,221");
  assert.equal(await page.evaluate(() => document.activeElement.id), "last");
});

test("a page number may be written as the page writes it", async (t) => {
  const page = await open(t, "/?table=late&size=10");
  const field = page.getByLabel("Go to page");
  for (const [typed, first] of [["1,200", "11,991"], [" １３００ ", "12,991"]]) {
    await field.fill(typed);
    await field.press("Enter");
    await shows(page, "#position", `Rows ${first}–`);
  }
  await field.fill("1.5");
  assert.match(await field.evaluate((input) => input.validationMessage), /page number/);
});

test("a second click on Next or Previous meets the same button", async (t) => {
  for (const viewport of [DESK, PHONE]) {
    const page = await open(t, `${U1}&page=60`, { viewport });
    await shows(page, "#position", "Rows 1,181");
    await page.keyboard.press("End");
    await page.waitForFunction(() => scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 1);
    const before = await page.getByLabel("Next page").boundingBox();
    for (const [offset, position] of [[0, "1,201"], [0, "1,221"], [-before.width, "1,201"], [-before.width, "1,181"]]) {
      await page.mouse.click(before.x + before.width / 2 + offset, before.y + before.height / 2);
      await shows(page, "#position", `Rows ${position}`);
      assert.ok(Math.abs((await page.getByLabel("Next page").boundingBox()).y - before.y) < 1, position);
    }
  }
});

test("the detail's scrollbar scrolls it, and a press beside it closes it", async (t) => {
  const page = await open(t, "/?table=late&row=r00000", { viewport: DESK });
  await shows(page, "#detail", "Show all");
  const sheet = page.locator(".sheet");
  const { x, width } = await sheet.boundingBox();
  assert.ok(await sheet.evaluate((box) => box.offsetWidth > box.clientWidth), "there is no scrollbar");
  await page.mouse.click(x + width - 5, 700);
  await page.waitForFunction(() => document.querySelector(".sheet").scrollTop > 0);
  assert.ok(await sheet.isVisible());
  await page.mouse.click(100, 400);
  await sheet.waitFor({ state: "hidden" });
});

test("after a click on a bar or a group, the arrows turn the page", async (t) => {
  for (const part of ["#bars button", "#groups button"]) {
    const page = await open(t, `${U1}&size=10&by=status&step=month`);
    await page.locator(part).first().click();
    await shows(page, "#position", /^Rows 1–10 of \d{2,3}$/);
    await page.keyboard.press("ArrowRight");
    await shows(page, "#position", "Rows 11–20 of");
    assert.match(page.url(), /step=month&by=status/);
  }
});

test("on a phone the keys are listed and work, and the focus stays on the screen", async (t) => {
  const page = await open(t, U1, { viewport: PHONE });
  await shows(page, "#position", "Rows 1–20 of");
  assert.ok(await page.locator("#keys").isVisible());
  const isSeen = () => {
    const { top, bottom } = document.activeElement.getBoundingClientRect();
    return [top + 2, bottom - 2].every((y) => document.activeElement.contains(document.elementFromPoint(Math.max(40, document.activeElement.getBoundingClientRect().left + 9), y)));
  };
  await page.keyboard.press("j");
  for (const [key, rows] of [["ArrowDown", 19], ["ArrowUp", 19], ["ArrowDown", 15]]) {
    for (let press = 0; press < rows; press++) {
      await page.keyboard.press(key);
      await page.waitForFunction(isSeen);
    }
  }
  await shows(page, "tr:focus", /^16u1/);
  await page.keyboard.press("ArrowRight");
  await shows(page, "tr:focus", /^21u1/);
  await page.waitForFunction(isSeen);
  await page.keyboard.press("End");
  await page.getByLabel("Next page").press("Enter");
  await shows(page, "#position", "Rows 41–60 of");
  await page.waitForFunction(isSeen);
});

test("a tap low on a bar narrows the range", async (t) => {
  const page = await open(t, `${U1}&step=month`, { viewport: PHONE, hasTouch: true, isMobile: true });
  const bar = page.locator("#bars button").nth(3);
  await bar.scrollIntoViewIfNeeded();
  const [rows, { x, y, width, height }] = [(await bar.getAttribute("aria-label")).split(": ")[1], await bar.boundingBox()];
  await bar.focus();
  assert.equal((await bar.boundingBox()).y, y);
  await page.touchscreen.tap(x + width / 2, y + height - 2);
  await shows(page, "#total", new RegExp(`^${rows}$`));
});

test("text that is not applied is marked as such", async (t) => {
  const page = await open(t, U1);
  await page.getByLabel("Condition").fill("amount > 100");
  await page.getByLabel("Next page").click();
  await shows(page, "#position", "Rows 21–40 of 1,234");
  await shows(page, "#not-applied", "Not applied yet");
  assert.equal(await page.locator("input.edited").getAttribute("id"), "where");
  await page.getByRole("button", { name: "Undo" }).click();
  assert.deepEqual([await page.getByLabel("Condition").inputValue(), await page.locator("#not-applied").isHidden()], ["", true]);
});

test("each label of the chart stands under its own bar, at any step", async (t) => {
  const page = await open(t, U1);
  for (const step of ["month", "day", "week"]) {
    await page.getByLabel("Length of a bar").selectOption(step);
    await shows(page, "#chart-title", `Rows per ${step}`);
    const pairs = await page.locator("#axis span").evaluateAll((labels) =>
      labels.map((label) => {
        const { left, right } = label.getBoundingClientRect();
        const above = [...document.querySelectorAll("#bars button")].find((bar) => bar.getBoundingClientRect().right > (left + right) / 2);
        return [label.textContent, above.ariaLabel.split(": ")[0]];
      }),
    );
    assert.ok(pairs.length > 3);
    for (const [label, bar] of pairs) assert.equal(label, bar);
  }
  await page.goto("/?table=events&step=minute");
  await shows(page, "#chart-note", "too many bars");
});

test("a very long cell can be read whole", async (t) => {
  const page = await open(t, "/?table=late&row=r00000");
  await page.getByRole("button", { name: "Show all 30,003 characters" }).click();
  assert.ok((await page.locator("#detail dd").allTextContents()).includes(LONG_NOTE));
});

test("axe finds nothing serious, light or dark, on a phone or a desk", async (t) => {
  const page = await open(t, `${U1}&size=4&page=2&sum=amount&by=status&step=month&sort=amount&plan=true&where=note+!%3D+x;`);
  await page.evaluate(axe.source);
  const check = async () => {
    for (const viewport of [PHONE, DESK]) {
      await page.setViewportSize(viewport);
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
        const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
        assert.deepEqual(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme} ${viewport.width} ${id}: ${html}`)), []);
      }
    }
  };
  for (const part of ["#groups button", "#bars button", "#plan dl", "#filter-hint"]) await page.locator(part).first().waitFor();
  await page.getByLabel("Condition").fill("amont > 5");
  await page.locator("#columns summary").click();
  await check();
  await page.locator("tbody tr").first().press("Enter");
  await shows(page, "#detail", "stored as");
  await check();
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Apply" }).click();
  await shows(page, "#filter-error mark", "amont");
  await check();
});
