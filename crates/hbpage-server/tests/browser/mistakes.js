// What the page says of a mistake or a slip, in both languages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { U1, amounts, browser, open, server } from "./demo.js";
import { column, openTab, shows } from "./support.js";

const marked = (page) => page.locator('input[aria-invalid="true"]').evaluateAll((inputs) => inputs.map(({ id, dataset }) => dataset.field ?? id));

test("a mistake is explained in Chinese, and its own box is marked", async (t) => {
  const page = await openTab(t, browser, server.url, { locale: "zh-CN" });
  for (const [filters, words, boxes] of [
    [{ from: "2024-02-3", to: "2024-02-30" }, "“2024-02-30”不是有效", ["end"]],
    [{ from: "2024-02-30", before: "2024-02-30" }, "“2024-02-30”不是有效", ["from"]],
    [{ from: "2024-03-02", to: "2024-03-01" }, "范围颠倒了", ["from", "end"]],
    [{ from: "2024", eq: "amount=2024x" }, "字段 amount 需要数字", ["amount"]],
    [{ from: "2024-03-01", where: "date > 2024-03-01x" }, "不是有效", ["where"]],
    [{ where: "amont > 5" }, "没有名为“amont”的字段", ["where"]],
    [{ where: "note = 'a" }, "引号没有闭合", ["where"]],
    [{ where: "note ~ a" }, "无法解析", ["where"]],
  ]) {
    await page.goto(`${U1}&${new URLSearchParams(filters)}`);
    await shows(page, "#filter-error span", words);
    assert.doesNotMatch(await page.locator("#filter-error span").textContent(), /\b(is|the|field)\b/);
    assert.deepEqual(await marked(page), boxes);
  }
  await page.getByRole("button", { name: "English" }).click();
  await shows(page, "#filter-error span", "Expected one of");
});

test("full-width digits are read", async (t) => {
  const page = await open(t, `${U1}&${new URLSearchParams({ from: "２０２４－０３－０１", to: "２０２４年３月３１日", where: "amount > ３０．５" })}`);
  assert.deepEqual(await column(page, "amount"), amounts("--from", "2024-03-01", "--to", "2024-03-31", "--where", "amount > 30.5"));
});

test("the page never advises a flag or a command", async (t) => {
  const page = await openTab(t, browser, server.url);
  const detail = "the host name rs2 does not resolve; add it to DNS, or map it with --resolve rs2=ADDRESS; see `hbpage doctor`";
  const failure = { status: 503, contentType: "application/problem+json", body: JSON.stringify({ code: "store_unavailable", detail }) };
  await page.route("**/page", (route) => route.fulfill(failure));
  await page.goto(U1);
  await shows(page, ".state p", /^HBase is not answering\. The host name rs2 does not resolve\.$/);
});

test("a slip of pasting gets a hint and a correction", async (t) => {
  const page = await openTab(t, browser, server.url);
  const paid = amounts("--where", "status = paid");
  for (const [user, where, hint] of [
    ["u1 ", "status = paid", "has a space"],
    ["“u1”", "status = paid", "Quotes in a field's box"],
    ["u\u200b1", "status = paid", "invisible"],
    ["u１", "status = paid", "full-width"],
    ["u1", "status = ‘paid’", "Curly quotes"],
    ["u1", "status in ('paid ', none)", "has a space"],
    ["u1", "status = paid\u200b", "invisible"],
    ["u1", "status = paid;", "semicolon"],
    ["u1", "status = 「paid」", "Curly quotes"],
    ["u1", "status in (paid、none)", "full-width"],
  ]) {
    await page.goto(`/?${new URLSearchParams({ eq: `user=${user}`, where })}`);
    await shows(page, ".state", hint);
    await page.locator(".state button").click();
    assert.deepEqual(await column(page, "amount"), paid);
    assert.ok(await page.locator("#filter-hint").isHidden());
  }
  await page.goto(`${U1}&${new URLSearchParams({ where: "note != '“a”;' and note != 'it'' ''s'" })}`);
  await column(page, "amount");
  assert.ok(await page.locator("#filter-hint").isHidden());
});

test("correcting a slip or switching language keeps what was typed", async (t) => {
  const page = await open(t, `${U1}%20`);
  await page.getByLabel("Condition").fill("amount > 100");
  await page.locator("#from").fill("2024-06-01\u200b");
  await page.getByRole("button", { name: "中文" }).click();
  await shows(page, "#not-applied", "修改尚未应用");
  await page.locator("#filter-hint button").click();
  assert.deepEqual(await column(page, "amount"), amounts("--where", "amount > 100", "--from", "2024-06-01"));
});

test("a click on a group keeps what was typed", async (t) => {
  const page = await open(t, `${U1}&by=status`);
  await page.getByLabel("Condition").fill("amount > 100");
  await page.locator("#groups button").first().click();
  await page.waitForURL(/status%3D/);
  await column(page, "amount");
  assert.deepEqual([await page.locator("#where").inputValue(), await page.locator("#not-applied").isVisible()], ["amount > 100", true]);
});
