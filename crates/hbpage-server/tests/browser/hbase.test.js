// The page on a real HBase that is written to, slow or away. Here `disturb` moves the table's region.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { TABLE, countdown, disturb, site, slowLink, write } from "./cluster.js";
import { alter, column, hbpage, record, shows } from "./support.js";

const LONG = 6000;
write("long", countdown(LONG, 1));

const link = await slowLink();
// Small reads make a count of a few thousand rows last as long as the link is slow.
const { open, stop } = await site("history.toml", ...link.flags, "--budget", "3s", "-D", "hbase.client.scanner.caching=50");
after(() => Promise.all([stop(), link.close()]));

function slowDown(t) {
  link.delay = 25;
  t.after(() => (link.delay = 0));
}

async function isAt(page, position, first, last) {
  await shows(page, "#position", `Rows ${position}`);
  assert.deepEqual(await column(page, "n"), countdown(first, last));
  assert.equal(await page.locator("td.ordinal").first().textContent(), position.split("–")[0]);
}

test("row numbers follow what is written while the page is open", async (t) => {
  write("ann", countdown(105, 11));
  const page = await open(t, "ann");
  await shows(page, "#position", "Rows 1–20 of 95");
  await page.getByLabel("Next page").click();
  await isAt(page, "21–40 of 95", 85, 66);
  write("ann", [...countdown(112, 106), ...countdown(10, 1)]);
  for (const first of [48, 68, 88, 108]) {
    await page.getByLabel("Next page").click();
    await isAt(page, `${first}–${Math.min(first + 19, 112)} of 112`, 113 - first, Math.max(94 - first, 1));
  }
  await page.getByLabel("Count again").click();
  await page.reload();
  await isAt(page, "108–112 of 112", 5, 1);
  assert.ok(await page.getByLabel("Next page").isDisabled());

  const marked = [];
  for (const position of ["88–107", "68–87", "48–67", "28–47", "8–27", "1–7"]) {
    await page.getByLabel("Previous page").click();
    await shows(page, "#position", `Rows ${position} of 112`);
    marked.push(await page.locator("[aria-current]").textContent());
  }
  assert.deepEqual(marked, [...countdown(5, 1), "1"]);
});

test("an old total neither outlives a jump nor limits one", async (t) => {
  write("bob", countdown(112, 1));
  const page = await open(t, "bob", "&size=10&sum=n");
  await shows(page, "#total", "112 rows");
  await shows(page, "#sum", "6,328");
  const positions = await record(page, "#position");
  write("bob", countdown(212, 113));
  await page.getByLabel("Last page").click();
  await isAt(page, "211–212 of 212", 2, 1);
  await shows(page, "#sum", "22,578");
  write("bob", countdown(312, 213));
  await page.keyboard.type("g30\n");
  await isAt(page, "291–300 of 312", 22, 13);
  assert.deepEqual((await positions()).filter((text) => /212 of 112|300 of 212/.test(text)), []);
});

test("a lower bound only grows, even with a jump during the count", async (t) => {
  slowDown(t);
  const page = await open(t, "long", "&size=10&where=n+is+not+null", (page) => alter(page, "count", { budget: "400ms" }));
  const totals = await record(page, "#total");
  await shows(page, "#total", "At least");
  const during = await (await page.waitForResponse("**/count")).json();
  assert.ok(during.rows > 0 && !during.exact, JSON.stringify(during));
  await Promise.all([page.waitForRequest("**/page"), page.keyboard.type("g590\n")]);
  link.delay = 0;
  await isAt(page, "5,891–5,900 of 6,000", 110, 101);
  const bounds = (await totals()).filter(Boolean).map((text) => Number(text.replace(/\D/g, "")));
  assert.deepEqual(bounds, bounds.toSorted((a, b) => a - b));
});

test("a bar of a chart that is cut short opens only its own time, and the chart goes on to the whole", async (t) => {
  slowDown(t);
  const page = await open(t, "long", "&from=2024-03-01T00:07:00Z&where=n>0", (page) => alter(page, "timeline", { budget: "1ms" }));
  await page.getByRole("button", { name: "Keep reading" }).waitFor();
  await page.locator("#chart.cut-short #bars button:enabled").first().click();
  const { from, before } = Object.fromEntries(new URL(page.url()).searchParams);
  assert.ok(Date.parse(before) - Date.parse(from) <= 15 * 60_000, page.url());

  await page.goBack();
  await page.getByRole("button", { name: "Keep reading" }).waitFor();
  link.delay = 0;
  await page.unroute("**/timeline");
  await page.getByRole("button", { name: "Keep reading" }).click();
  await shows(page, "#chart-note", "Peak");
  const rows = await page.locator("#bars button").evaluateAll((bars) => bars.map((bar) => parseInt(bar.ariaLabel.split(": ")[1])));
  assert.equal(rows.reduce((sum, n) => sum + n), LONG - 6);
});

test("a rare match fills its page, and the search shows its progress", async (t) => {
  slowDown(t);
  const page = await open(t, "long", "&where=n+in+(5990,3000,2)+or+note+like+'x%25'", (page) => alter(page, "page", { budget: "100ms" }));
  await shows(page, "#notice", /Searching: 1 row found .* rows have been read/);
  const shown = await record(page, "#grid");
  link.delay = 0;
  await shows(page, "#position", "Rows 1–3 of 3");
  assert.deepEqual(await column(page, "n"), ["5990", "3000", "2"]);
  assert.deepEqual((await shown()).filter((text) => !text.includes("5990")), []);
});

test("a region's move goes unnoticed", async (t) => {
  const page = await open(t, "long", "&page=100");
  await isAt(page, "1,981–2,000 of 6,000", 4020, 4001);
  assert.ok(await disturb());
  await page.getByLabel("Next page").click();
  await isAt(page, "2,001–2,020 of 6,000", 4000, 3981);
});

test("when HBase goes away the page says so at once, guesses nothing, and recovers", async (t) => {
  const hasty = await site("history.toml", ...link.flags, "-D", "hbase.client.retries.number=2");
  t.after(hasty.stop);
  const pages = [await open(t, "long"), await hasty.open(t, "long")];
  for (const page of pages) await shows(page, "#position", "Rows 1–20 of 6,000");
  link.cut();
  const waiting = await record(pages[0], "#waiting");
  for (const page of pages) await page.getByLabel("Next page").click();
  for (const page of pages) {
    await shows(page, ".state", "HBase is not answering");
    assert.doesNotMatch(await page.locator(".state").textContent(), /Kerberos/);
  }
  assert.match((await waiting())[0], /after \d s/);
  assert.ok(link.refused > 0);

  link.isCut = false;
  await pages[0].locator(".state").getByRole("button", { name: "Try again" }).click();
  await isAt(pages[0], "21–40 of 6,000", 5980, 5961);
});

test("a row's detail lists its cells' earlier versions", async (t) => {
  for (const note of ["ordered", "paid", "sent"]) write("cy", [1], note);
  const plain = await site("history.toml");
  t.after(plain.stop);
  const page = await plain.open(t, "cy");
  await page.locator("tbody tr").click();
  const notes = page.locator("#versions dl > div", { hasText: "d:note" }).locator("dd > span");
  await notes.first().waitFor();
  assert.deepEqual(await notes.allTextContents(), ["paid", "ordered"]);
});

test("a history in columns pages like any other, and opens the cell that is clicked", async (t) => {
  writeFileSync(
    "clicks.toml",
    `table = "${TABLE}"
key = "{user}"
cells = "e:{at}"
time = "at"
[fields]
user = { type = "text" }
at   = { type = "timestamp", unit = "ms", subtract_from = "max" }
n    = { type = "int", from = "value" }
`,
  );
  const lines = countdown(50, 1).map((n) => `dee,${new Date(Date.UTC(2024, 2, Number(n))).toISOString()},${n}`);
  hbpage(["load", "clicks.toml", "-"], `user,at,n\n${lines.join("\n")}`);
  const clicks = await site("clicks.toml");
  t.after(clicks.stop);
  const page = await clicks.open(t, "dee", "&sum=n&hide=at");
  await shows(page, "#sum", "1,275");
  await shows(page, "#chart-title", "Rows per day");
  await page.getByLabel("Last page").click();
  await isAt(page, "41–50 of 50", 10, 1);
  await page.getByLabel("Previous page").click();
  await isAt(page, "21–40 of 50", 30, 11);
  await page.locator("tbody tr").nth(5).click();
  await page.reload();
  await shows(page, "#detail dd", /^25$/);
  await shows(page, "#detail dd", "2024-03-25");
  await isAt(page, "21–40 of 50", 30, 11);
});

test("the page says when an index serves a sort, and when it is passed over", async (t) => {
  writeFileSync("indexed.toml", `${readFileSync("history.toml")}[indexes]\nby_n = { on = ["user", "n"] }\n`);
  const indexed = await site("indexed.toml");
  t.after(() => indexed.stop().then(() => hbpage(["index", "drop", "indexed.toml"])));
  const page = await indexed.open(t, "long", "&sort=n&plan=true");
  await shows(page, "#cost", "The index by_n is passed over, since it is not built.");
  await shows(page, "#plan", "is not used: it is not built.");
  hbpage(["index", "build", "indexed.toml"]);
  await page.getByLabel("Count again").click();
  await shows(page, "#cost", /^The index by_n serves this query\.$/);
  await page.getByLabel("Next page").click();
  await shows(page, "#position", "Rows 21–40 of 6,000");
  await page.reload();
  await shows(page, "#position", "Rows 21–40 of 6,000");
  assert.deepEqual(await column(page, "n"), countdown(40, 21).reverse());
  assert.ok(await disturb());
  await page.reload();
  await shows(page, "#cost", "passed over in 1 region, since a region has moved");
});
