// The chart and the groups, on times and values that are awkward.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { browser } from "./demo.js";
import { column, hbpage, openTab, serve, shows } from "./support.js";

let tables = 0;

/** Opens a table of rows that each have a time, an amount of 1 and a note. */
async function opened(t, { zone = "UTC", at = 'unit = "ms", width = 15', reads = "text" }, rows, query) {
  const [name, store] = [`chart${++tables}.toml`, ["--store", `chart${tables}.db`]];
  const fields = `at = { type = "timestamp", ${at} }\nid = { type = "int", width = 3 }\namount = { type = "int", column = "d:amount" }`;
  const layout = (note) => `table = "t"\nkey = "{at}|{id}"\ntime = "at"\ntimezone = "${zone}"\n[fields]\n${fields}\nnote = { type = "${note}", column = "d:note" }`;
  writeFileSync(name, layout("text"));
  hbpage(["load", name, "-", ...store], rows.map(([at, note], id) => JSON.stringify({ at, id, amount: 1, note })).join("\n"));
  writeFileSync(name, layout(reads));
  const own = await serve(["serve", name, ...store]);
  t.after(own.stop);
  const page = await openTab(t, browser, own.url);
  await page.goto(`/?${query}`);
  return page;
}

async function bars(page) {
  await page.locator("#bars button").first().waitFor();
  const labels = await page.locator("#bars button:enabled").evaluateAll((all) => all.map((bar) => bar.ariaLabel.split(": ")));
  assert.equal(new Set(labels.map(([name]) => name)).size, labels.length, "two bars have one name");
  return labels.map(([, value]) => parseInt(value));
}

/** A row every ten minutes, from two hours before this time to two hours after. */
const around = (time) => Array.from({ length: 24 }, (_, n) => [new Date(Date.parse(time) + (n - 12) * 600_000).toISOString()]);

test("a row far in the future leaves the sums whole", async (t) => {
  const page = await opened(t, {}, [["2024-03-01T00:00:00Z"], ["2024-03-02T00:00:00Z"], ["2999-06-01T00:00:00Z"]], "chart=amount");
  assert.deepEqual(await bars(page), [2, 1]);
});

test("where the clocks change, the bars add up, and each opens its own rows", async (t) => {
  const wallClock = 'format = "%Y%m%d%H%M%S"';
  for (const [layout, change] of [
    [{ zone: "Australia/Lord_Howe" }, "2024-04-06T15:00:00Z"],
    [{ zone: "Australia/Lord_Howe" }, "2024-10-05T15:30:00Z"],
    [{ zone: "Europe/Berlin" }, "2024-10-27T01:00:00Z"],
    [{ zone: "Europe/Berlin", at: wallClock }, "2024-10-27T01:00:00Z"],
    [{ zone: "America/New_York", at: wallClock }, "2024-11-03T06:00:00Z"],
  ]) {
    // Such a key cannot tell the second of two equal hours, so that one has no rows.
    const rows = around(change).filter((_, n) => layout.at !== wallClock || n < 12 || n >= 18);
    const page = await opened(t, layout, rows, "chart=amount&step=hour");
    const values = await bars(page);
    assert.equal(values.reduce((sum, value) => sum + value), rows.length);
    for (const [index, value] of values.entries()) {
      await page.locator("#bars button:enabled").nth(index).click();
      await shows(page, "#total", new RegExp(`^${value} rows?$`));
      await page.goBack();
      await shows(page, "#total", `${rows.length} rows`);
    }
  }
});

test("a click on a group finds its rows, unreadable or with a line break", async (t) => {
  const rows = [undefined, "7", "two\nlines", "two\nlines", "twolines", "a\r\n"].map((note) => ["2024-03-01T00:00:00Z", note]);
  let page = await opened(t, { reads: "int" }, rows, "by=note");
  await page.locator("#groups button", { hasText: "– 5" }).click();
  assert.deepEqual(await column(page, "id"), ["0", "2", "3", "4", "5"]);

  page = await opened(t, {}, rows, "by=note");
  for (const [group, ids] of [["two\\nlines", ["2", "3"]], ["a\\r\\n", ["5"]]]) {
    await page.locator("#groups button", { hasText: group }).click();
    assert.deepEqual(await column(page, "id"), ids);
    await page.getByRole("button", { name: "Apply" }).click();
    assert.deepEqual(await column(page, "id"), ids);
    await page.goBack();
  }
});
