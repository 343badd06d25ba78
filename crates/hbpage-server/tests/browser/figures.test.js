// The page's figures while Apache's client writes to the table. Here `disturb` flushes it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { TABLE, apache, countdown, disturb, site } from "./cluster.js";
import { column, hbpage, hold, shows } from "./support.js";

const LONGEST = 2n ** 63n - 1n;
const FIELDS = `user = { type = "text" }
at = { type = "timestamp", unit = "ms", subtract_from = "max" }
n = { type = "int", column = "d:n" }
amount = { type = "int", column = "d:amount" }
note = { type = "text", column = "d:note" }`;
const layout = (more = "") => `table = "${TABLE}"\nkey = "{user}|{at}"\ntime = "at"\n${more}\n[fields]\n${FIELDS}`;
writeFileSync("sales.toml", layout());
const { open, stop, url } = await site("sales.toml");
after(stop);

const keyOf = (user, n) => `${user}|${LONGEST - BigInt(Date.UTC(2024, 2, 1, Number(n)))}`;
const remove = (user, numbers) => apache("Cells.delete", ...numbers.flatMap((n) => ["row", keyOf(user, n), "d:", LONGEST]));

/** Writes a user's rows with these numbers, an hour apart. An amount is its row's number, unless it is given. */
function put(user, numbers, amount) {
  const cells = (n) => Object.entries({ n, amount: amount ?? n, note: n % 3 ? "paid" : "sent" });
  return apache("Cells.put", ...numbers.flatMap((n) => cells(n).flatMap(([name, value]) => [keyOf(user, n), `d:${name}`, value, LONGEST])));
}

async function press(page, label, position) {
  await page.getByLabel(label, { exact: true }).click();
  await shows(page, "#position", new RegExp(`^Rows ${position}$`));
}

async function toggle(page, field) {
  await page.locator("#columns summary").click();
  await page.getByRole("checkbox", { name: field }).click();
  await page.keyboard.press("Escape");
}

/** From now on, notes the first rows' amounts with the sum beside them, whenever the page changes. */
async function watchSums(page) {
  const seen = await page.evaluateHandle(() => {
    const [all, text] = [new Set(), (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent).join(" ")];
    const note = () => all.add(`${text("tbody td:nth-child(5)")} = ${text("#sum")}`);
    new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
    return all;
  });
  return async () => (await seen.evaluate((all) => [...all])).filter((text) => !text.endsWith("= "));
}

test("a page has the number of the one that holds its first row", async (t) => {
  await put("ann", countdown(112, 1));
  const page = await open(t, "ann");
  await shows(page, "#position", "Rows 1–20 of 112");
  await put("ann", [113]);
  for (const [index, position] of ["22–41", "42–61", "62–81", "82–101", "102–113"].entries()) {
    await press(page, "Next page", `${position} of 113`);
    assert.equal(await page.locator("[aria-current]").textContent(), String(index + 2));
  }
  assert.deepEqual(await page.locator("#numbers button").allTextContents(), countdown(6, 1).reverse());
});

test("under a sort the place follows writes that leave the total as it was", async (t) => {
  await put("bob", countdown(100, 1));
  const page = await open(t, "bob", "&sort=amount:desc");
  await press(page, "Next page", "21–40 of 100");
  await Promise.all([put("bob", [200], 1000), remove("bob", [1])]);
  await press(page, "Next page", "42–61 of 100");
  await put("bob", [100, 99, 98], 0);
  await press(page, "Next page", "59–78 of 100");
  await page.goBack();
  await shows(page, "#position", "Rows 39–58 of 100");
  await toggle(page, "note");
  await shows(page, "#position", "Rows 39–58 of 100");
  assert.deepEqual(await column(page, "n"), countdown(60, 41));
});

test("a sum never stands over other rows, and is kept while nothing changes", async (t) => {
  await put("cy", [3, 2, 1], 5);
  const page = await open(t, "cy", "&sum=amount&chart=amount&step=day");
  await shows(page, "#sum", "15");
  await page.locator("#bars button").waitFor();
  const [sums, asked] = [await watchSums(page), []];
  page.on("request", (request) => asked.push(request.url().split("/").at(-1)));
  await page.getByRole("button", { name: "Reverse" }).click();
  await shows(page, "tbody tr:first-child td:nth-child(4)", /^1$/);
  await shows(page, "#total-age", "counted just now");
  assert.ok(asked.includes("count") && !asked.includes("summary"), String(asked));

  await put("cy", [2], 500);
  await page.getByRole("button", { name: "Reverse" }).click();
  await shows(page, "#sum", "510");
  await page.locator('#bars button[aria-label$=": 510"]').waitFor();
  // The count is slow this time, so the rows come first.
  await put("cy", [2], 50);
  const release = await hold(page, "count");
  await page.getByRole("button", { name: "Reverse" }).click();
  await shows(page, "tbody td:nth-child(5)", /^50$/);
  assert.equal(await page.locator("#bars button").count(), 0);
  release();
  await shows(page, "#sum", "60");
  assert.deepEqual(await sums(), ["5 5 5 = 15", "5 500 5 = 510", "5 50 5 = 60"]);
});

test("a sum does not outlast an expired cell", async (t) => {
  await put("cyd", [2, 1], 5);
  await apache("Batches.mixed", "ttl", keyOf("cyd", 2), "d:amount", 70, 3000);
  const page = await open(t, "cyd", "&sum=amount");
  await shows(page, "#sum", "75");
  const sums = await watchSums(page);
  while ((await column(page, "amount")).includes("70")) await page.getByLabel("Page 1").click();
  await shows(page, "#sum", /^(5|10)$/);
  assert.deepEqual((await sums()).filter((text) => text.endsWith("= 75") && !text.startsWith("70 ")), []);
});

test("when a proxy switches the user, nothing of the first one stays", async (t) => {
  await Promise.all([put("dee", [3, 2, 1], 1), put("eve", [30, 27, 24], 2)]);
  const scoped = await site("sales.toml", "--scope", "user=X-User");
  t.after(scoped.stop);
  const page = await scoped.open(t, "dee", "", (page) => page.setExtraHTTPHeaders({ "X-User": "dee" }));
  await page.goto("/?sum=amount&by=note&step=day");
  await shows(page, "#groups", "paid 2");
  const sums = await watchSums(page);
  await page.setExtraHTTPHeaders({ "X-User": "eve" });
  await page.getByRole("button", { name: "Reverse" }).click();
  await shows(page, "#groups", /^sent 3 6$/);
  await page.locator('#bars button[aria-label="Mar 2, 2024: 3 rows"]').waitFor();
  assert.deepEqual((await sums()).filter((text) => text !== "1 1 1 = 3"), ["2 2 2 = 6"]);
});

test("once the last page's rows are deleted, the page before is the last", async (t) => {
  await put("fay", countdown(95, 1));
  const page = await open(t, "fay", "&page=5");
  await shows(page, "#position", "Rows 81–95 of 95");
  await remove("fay", countdown(15, 1));
  await press(page, "Previous page", "61–80 of 80");
  await shows(page, "#total", /^80 rows$/);
  assert.ok(await page.getByLabel("Next page").isDisabled());
  assert.equal(await page.locator("#numbers button").count(), 4);
});

test("a new size keeps the place, a hidden column keeps the rows, and a page's own button reads it again", async (t) => {
  await put("gus", countdown(200, 101));
  const page = await open(t, "gus", "&page=3");
  await shows(page, "#position", "Rows 41–60 of 100");
  const release = await hold(page, "page");
  await page.getByLabel("Next page").click();
  await page.locator("#size").selectOption("10");
  release();
  await shows(page, "#position", "Rows 61–70 of 100");

  await press(page, "Page 1", "1–10 of 100");
  await put("gus", [201]);
  await toggle(page, "note");
  await shows(page, "#total-age", "may have changed");
  assert.deepEqual([await column(page, "n"), await page.locator("#position").textContent()], [countdown(200, 191), ""]);
  await press(page, "Page 1", "1–10 of 101");
  await put("gus", [202]);
  await press(page, "Page 1", "1–10 of 102");
  await press(page, "Last page", "101–102 of 102");
  await put("gus", countdown(100, 91));
  await press(page, "Last page", "111–112 of 112");
});

test("a write between the rows and their figures leaves no false place or total", async (t) => {
  await put("gil", countdown(160, 101));
  for (const [more, route, write, total] of [
    ["&page=last", "count", () => put("gil", countdown(100, 61)), 100],
    ["&page=2", "count", () => remove("gil", countdown(160, 131)), 70],
    ["&sum=amount", "summary", () => remove("gil", [130]), 69],
  ]) {
    let release;
    const page = await open(t, "gil", more, async (page) => (release = await hold(page, route)));
    await (route === "count" ? column(page, "n") : shows(page, "#total", "70 rows"));
    await write();
    release();
    await shows(page, "#total-age", "may have changed");
    assert.deepEqual(await page.locator("#total, #position").allTextContents(), [`${total} rows`, ""]);
  }
});

test("where the server gives no version, the place is asked for again", async (t) => {
  await put("gwen", countdown(60, 1));
  const scoped = await site("sales.toml", "--scope", "user=X-User");
  t.after(scoped.stop);
  const page = await scoped.open(t, "gwen", "&where=amount>0&page=2", (page) => page.setExtraHTTPHeaders({ "X-User": "gwen" }));
  await shows(page, "#position", "Rows 21–40 of 60");
  await put("gwen", [61]);
  await toggle(page, "note");
  await shows(page, "#position", "Rows 22–41 of 61");
  await press(page, "Page 3", "41–60 of 61");
  await remove("gwen", [10]);
  await toggle(page, "note");
  await shows(page, "#total-age", "may have changed");
});

test("after random clicks and writes, every figure on show is the API's", async (t) => {
  let seed = Number(process.env.HBPAGE_SEED ?? 1);
  const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
  const some = () => Array.from({ length: 1 + below(12) }, () => 1 + below(150));
  const api = async (route, parameters) => (await fetch(`${url}/v1/tables/${TABLE}/${route}?eq=user=hal&${parameters}`)).json();
  await put("hal", countdown(110, 20));
  const page = await open(t, "hal", "&size=10&sum=amount&by=note&step=day");
  const button = (name) => () => page.getByRole("button", { name, exact: true }).click();
  const turn = (label) => async () => (await page.getByLabel(label).isEnabled()) ? page.getByLabel(label).click() : button("Reverse")();
  const clicks = [
    ...["Next page", "Next page", "Next page", "Previous page", "Previous page", "First page", "Last page"].map(turn),
    button("Reverse"),
    button("amount"),
    () => toggle(page, "note"),
    () => page.locator("#numbers button").nth(below(2)).click(),
    async () => page.locator("#size").selectOption((await page.locator("#size").inputValue()) === "10" ? "20" : "10"),
  ];
  const writes = [() => put("hal", some()), () => put("hal", some(), below(200)), () => remove("hal", some()), disturb, () => {}];
  const seen = { placed: 0, outdated: 0, changed: 0 };
  for (let round = 0, before; round < 60; round++) {
    await page.locator("#bars button").first().waitFor();
    await writes[below(writes.length)]();
    await Promise.all([page.waitForResponse("**/count"), clicks[below(clicks.length)]()]);
    const { sort = "", reverse = "false" } = Object.fromEntries(new URL(page.url()).searchParams);
    const { rows } = await api("page", `size=1000&reverse=${reverse}${sort && `&sort=${sort}`}`);
    const { groups } = await api("summary", "by=note&sum=amount&top=20");
    const { bars } = await api("timeline", "step=day");
    const sum = rows.reduce((all, row) => all + row.amount, 0);
    const expected = {
      total: `${rows.length} rows`,
      sum: sum.toLocaleString("en-US"),
      groups: groups.map((it) => `${it.note} ${it._rows} ${Number(it["sum(amount)"]).toLocaleString("en-US")}`).join(""),
      bars: bars.map((bar) => bar.rows).join(),
    };
    // Each figure may be missing for a while, but none may be wrong.
    const settled = await page.waitForFunction((expected) => {
      const text = (id) => document.getElementById(id).textContent;
      if (document.getElementById("grid").ariaBusy === "true") return false;
      const bars = [...document.querySelectorAll("#bars button")].map((bar) => parseInt(bar.ariaLabel.split(": ")[1])).join();
      const shown = { total: text("total"), sum: text("sum"), groups: text("groups"), bars };
      const isPlaced = text("position") || text("total-age").includes("may have") || !document.querySelector("tbody");
      const isWrong = Object.entries(shown).some(([name, figure]) => figure && figure !== expected[name]);
      return isWrong || (isPlaced && Object.values(shown).every(Boolean)) ? shown : false;
    }, expected);
    assert.deepEqual(await settled.jsonValue(), expected, `round ${round}`);
    const position = await page.locator("#position").textContent();
    if (position) {
      const [first, last, total] = position.match(/\d+/g).map(Number);
      const size = Number(await page.locator("#size").inputValue());
      assert.deepEqual([await column(page, "n"), total], [rows.slice(first - 1, last).map(({ n }) => String(n)), rows.length], `round ${round}`);
      assert.deepEqual(await column(page, "#"), countdown(last, first).reverse());
      assert.equal(await page.locator("[aria-current]").textContent(), String(Math.ceil(first / size)));
      assert.equal(await page.locator("#numbers button").last().textContent(), String(Math.ceil(total / size)));
      assert.deepEqual([await page.getByLabel("Previous page").isEnabled(), await page.getByLabel("Next page").isEnabled()], [first > 1, last < total]);
    }
    seen[position ? "placed" : "outdated"]++;
    seen.changed += Number(before !== (before = sum));
  }
  assert.ok(seen.placed > 40 && seen.outdated > 0 && seen.changed > 20, JSON.stringify(seen));
});

test("a row's detail lists earlier versions past the first 1,000, and in microseconds", async (t) => {
  const [key, micros] = [keyOf("ida", 1), Date.UTC(2024, 2, 1) * 1000];
  const versions = (column, count) => countdown(count, 1).flatMap((n) => [key, column, n, micros + Number(n)]);
  await apache("Cells.put", ...versions("d:amount", 1200), ...versions("d:note", 3));
  writeFileSync("micros.toml", layout('timestamp_unit = "us"'));
  const fields = 'key = { type = "text" }\nvalue = { type = "int", from = "value" }';
  writeFileSync("versions.toml", `table = "${TABLE}"\nkey = "{key}"\ncells = "d:amount"\nversions = true\ntimestamp_unit = "us"\n[fields]\n${fields}`);
  const both = await site("micros.toml", "versions=versions.toml");
  t.after(both.stop);
  const page = await both.open(t, "ida");
  const earlier = async (column) => {
    await page.locator("tbody tr").first().click();
    const values = page.locator("#versions dl > div", { hasText: column }).locator("dd > span");
    await values.first().waitFor();
    return values.allTextContents();
  };
  assert.deepEqual(await earlier("d:note"), ["2", "1"]);
  await page.goto(`/?${new URLSearchParams({ table: "versions", eq: `key=${key}`, where: "value = 4" })}`);
  assert.deepEqual(await earlier("d:amount"), ["3", "2", "1"]);
});

test("a link to a cell outlives a new value", async (t) => {
  const fields = 'user = { type = "text" }\nitem = { type = "text" }\nstate = { type = "text", from = "value" }';
  writeFileSync("basket.toml", `table = "${TABLE}"\nkey = "{user}"\ncells = "e:{item}"\n[fields]\n${fields}`);
  await apache("Cells.put", "jo", "e:hat", "wanted", LONGEST, "jo", "e:pen", "wanted", LONGEST);
  const basket = await site("basket.toml");
  t.after(basket.stop);
  const page = await basket.open(t, "jo");
  await page.locator("tbody tr").last().click();
  await shows(page, "#detail dd", "wanted");
  await apache("Cells.put", "jo", "e:pen", "bought", LONGEST);
  await page.reload();
  for (const text of ["pen", "bought"]) await shows(page, "#detail dd", text);
});

test("the page says which snapshot it shows, and of what time", async (t) => {
  await put("kim", [2, 1]);
  hbpage(["snapshot", "take", TABLE, TABLE]);
  await put("kim", [3]);
  const frozen = await site("sales.toml", "--store", `file://${process.env.WEB_CLUSTER}/root`, "--snapshot", TABLE);
  t.after(() => frozen.stop().then(() => hbpage(["snapshot", "drop", TABLE])));
  const page = await frozen.open(t, "kim");
  await shows(page, "#position", "Rows 1–2 of 2");
  const [, time] = /taken (.*)\. Later/.exec(await page.locator("#snapshot", { hasText: TABLE }).textContent());
  assert.ok(Math.abs(Date.parse(time.replace("\u202f", " ")) - Date.now()) < 120_000, time);
});
