// Sorting, the summary, the chart's sums, columns and languages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { WORDS } from "../../web/words.js";
import { LAYOUTS, U1, amounts, open } from "./demo.js";
import { column, hbpage, shows } from "./support.js";

const plain = (text) => text.replaceAll(",", "");

function summary(...flags) {
  return JSON.parse(hbpage(["summary", LAYOUTS[0], "--eq", "user=u1", "--format", "json", ...flags])).groups;
}

test("a column's head sorts, and the page says what a query costs", async (t) => {
  const page = await open(t, U1);
  const head = (name) => page.locator("thead").getByRole("button", { name });
  await shows(page, "#cost", "Only the matching rows");
  await head("amount").click();
  assert.deepEqual(await column(page, "amount"), amounts("--sort", "amount"));
  await shows(page, "#cost", "reads every matching row");
  await page.keyboard.press("Enter");
  await head("status").click({ modifiers: ["Shift"] });
  await page.getByLabel("Next page").click();
  await shows(page, "#position", "Rows 21–40 of");
  await page.reload();
  await shows(page, "#position", "Rows 21–40 of");
  await shows(page, 'th[aria-sort="descending"]', "amount1");
  await shows(page, 'th[aria-sort="ascending"]', "status2");
  await page.goto(`${page.url()}&hide=status`);
  await shows(page, "#order", "Sorted by amount ↓, status ↑");
  assert.deepEqual(await column(page, "date"), JSON.parse(hbpage(["page", LAYOUTS[0], "--eq", "user=u1", "--sort", "amount:desc,status", "--page", "2", "--format", "json"])).rows.map(({ date }) => date));
  await head("amount").click();
  assert.deepEqual(await column(page, "amount"), amounts());

  for (const [path, cost] of [[`${U1}&sort=date`, /^Only/], [`${U1}&from=2024-03-01&sort=date`, /^Only/], [`${U1}&where=amount>5`, /tested on every row/], ["/?where=amount>5", /whole table/]]) {
    await page.goto(path);
    await shows(page, "#cost", cost);
  }
});

test("the summary adds up and counts, and a count narrows the list", async (t) => {
  const page = await open(t, U1);
  await page.getByLabel("Sum of", { exact: true }).selectOption("amount");
  await page.getByLabel("Count by").selectOption("status");
  await page.reload();
  await shows(page, "#sum", /\d/);
  assert.equal(plain(await page.locator("#sum").textContent()), summary("--sum", "amount")[0]["sum(amount)"]);
  const expected = summary("--by", "status", "--sum", "amount", "--top", "20");
  const counts = (await page.locator("#groups button").allTextContents()).map(plain);
  assert.deepEqual(counts, expected.map((group) => `${group.status} ${group._rows} ${group["sum(amount)"]}`));

  await page.locator("#groups button").last().click();
  await shows(page, "#total", new RegExp(`^${expected.at(-1)._rows} rows$`));
  assert.deepEqual(new Set(await column(page, "status")), new Set([expected.at(-1).status]));

  for (const [value, name] of [["–", "c"], ['""', "b"]]) {
    await page.goto("/?table=odd&by=note");
    await page.locator("#groups button", { hasText: value }).click();
    assert.deepEqual(await column(page, "name"), [name]);
  }
});

test("the chart shows a sum", async (t) => {
  const page = await open(t, `${U1}&step=month`);
  await page.getByLabel("What the chart shows").selectOption("amount");
  await shows(page, "#chart-title", "Sum of amount per month");
  const values = () => page.locator("#bars button:enabled").evaluateAll((bars) => bars.map((bar) => bar.ariaLabel.split(": ")[1].replaceAll(",", "")));
  assert.deepEqual(await values(), summary("--by", "date:month", "--sum", "amount").map((group) => group["sum(amount)"]));

  await page.goto("/?table=events&eq=user%3Du42&chart=points");
  await shows(page, "#chart-title", "Sum of points per");
  const { groups } = JSON.parse(hbpage(["summary", LAYOUTS[1], "--eq", "user=u42", "--sum", "points", "--format", "json"]));
  assert.equal((await values()).reduce((sum, value) => sum + (Number(value) || 0), 0), Number(groups[0]["sum(points)"]));
});

test("columns can be hidden, and the URL keeps that", async (t) => {
  const page = await open(t, `${U1}&page=2`);
  await page.locator("#columns summary").click();
  await page.getByRole("checkbox", { name: "note" }).uncheck();
  await page.getByRole("checkbox", { name: "user" }).uncheck();
  await page.reload();
  assert.deepEqual(await column(page, "amount"), amounts("--page", "2"));
  assert.deepEqual(await page.locator("th button").allTextContents(), ["date", "game", "status", "amount"]);

  await page.goto(`${U1}&sort=gone&sum=note&by=gone&chart=gone&step=x`);
  assert.deepEqual(await column(page, "amount"), amounts());
  assert.ok(page.url().endsWith(U1));
});

test("it speaks Chinese when the browser does, until it is switched", async (t) => {
  const page = await open(t, `${U1}&by=status&plan=true`, { locale: "zh-CN" });
  await shows(page, "#position", "第 1–20 行，共 1,234 行");
  await shows(page, "#chart-title", "每周行数");
  await shows(page, "#plan", "1 个键范围");
  assert.equal(await page.locator("html").getAttribute("lang"), "zh-CN");
  await page.getByRole("button", { name: "English" }).click();
  await shows(page, "#position", "Rows 1–20 of 1,234");
  await shows(page, "#chart-title", "Rows per week");
  await page.reload();
  await shows(page, "#total", "1,234 rows");
});

test("both languages take the same values", () => {
  const names = (text) => new Set(text.match(/(?<=\{)\w+(?=\})/g));
  const translated = Object.entries(WORDS).filter(([, [english]]) => english !== "{detail}");
  for (const [word, [english, chinese]] of translated) assert.deepEqual(names(chinese), names(english), word);
});
