import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { LAYOUTS, U1, browser, open, server } from "./demo.js";
import { column, hbpage, hold, openTab, saved, serve, shows } from "./support.js";

function savedNames(page) {
  const names = [];
  page.on("download", (download) => names.push(download.suggestedFilename()));
  return names;
}

test("a late unreadable cell leaves every line as long as the header", async (t) => {
  const page = await open(t, "/?table=late");
  const lines = (await saved(page, "Download as TSV")).bytes.toString().split(/\r?\n/).slice(0, -1);
  assert.equal(lines.length, 20_001);
  assert.deepEqual([...new Set(lines.map((line) => line.split("\t").length))], [5]);
  assert.match(lines[19_001], /\tr19000\t.+/);
  const csv = (await saved(page, "Download as CSV")).bytes.toString();
  assert.match(csv, /^\ufeffname,long,note,_key,_error\r?\n/);
});

test("Parquet takes an unreadable cell under a scale, and a late failure is not blamed on the connection", async (t) => {
  const layout = (amount) => `table = "money"\nkey = "{id}"\n[fields]\nid = { type = "int", width = 6 }\namount = { ${amount}, column = "d:amount" }\n`;
  writeFileSync("money.toml", layout('type = "decimal", scale = 2'));
  writeFileSync("text.toml", layout('type = "text"'));
  const rows = Array.from({ length: 300_000 }, (_, id) => `${id},${{ 5: "n/a", 299_999: "9".repeat(40) }[id] ?? "1.50"}`);
  hbpage(["load", "text.toml", "-", "--store", "money.db"], `id,amount\n${rows.join("\n")}`);
  const own = await serve(["serve", "money.toml", "--store", "money.db"]);
  t.after(() => own.stop());
  const page = await openTab(t, browser, own.url);
  await page.goto("/?where=id<100");
  assert.equal((await saved(page, "Download as Parquet")).bytes.subarray(-4).toString(), "PAR1");
  await page.goto("/");
  await page.getByLabel("Download as Parquet").click();
  await shows(page, "#download .danger", "broke off midway, though the server is answering");
});

test("a download says that it left out rows of a longer id", async (t) => {
  const layout = (user) => `table = "ids"\nkey = "{user}_{at}"\n[fields]\nuser = { type = "text"${user} }\nat = { type = "int", width = 4 }\n`;
  writeFileSync("ids.toml", layout(""));
  writeFileSync("longer.toml", layout(", holds_delimiter = true"));
  hbpage(["load", "longer.toml", "-", "--store", "ids.db"], "user,at\nann,1\nann_lee,2\n");
  const own = await serve(["serve", "ids.toml", "--store", "ids.db"]);
  t.after(() => own.stop());
  const page = await openTab(t, browser, own.url);
  await page.goto("/?table=ids&eq=user%3Dann");
  await page.locator("#withheld").waitFor();
  assert.equal((await saved(page, "Download as JSONL")).bytes.toString(), '{"user":"ann","at":1}\n');
  await shows(page, "#download", "Some rows are left out");
});

test("a proxy's sign-in page or error is named, and never saved", async (t) => {
  let interfere;
  const proxy = createServer((incoming, outgoing) => {
    if (interfere) return interfere(outgoing);
    const { method, headers } = incoming;
    incoming.pipe(request(server.url + incoming.url, { method, headers }, (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers))));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const page = await openTab(t, browser, `http://127.0.0.1:${proxy.address().port}`);
  t.after(() => proxy.close().closeAllConnections());
  const names = savedNames(page);
  await page.goto(U1);
  await shows(page, "#total", "1,234 rows");

  const answering = (status, headers, body) => (outgoing) => outgoing.writeHead(status, headers).end(body);
  const [html, json] = [{ "Content-Type": "text/html" }, { "Content-Type": "application/json" }];
  for (const [answer, said] of [
    [answering(200, html, "<h1>Sign in</h1>"), "session has expired"],
    [answering(302, { Location: "/sign-in" }), "session has expired"],
    [answering(401, json, "{}"), "session has expired"],
    [answering(502, json, '{"message": "no healthy upstream"}'), "answered 502 in the server's place. no healthy upstream."],
    [answering(504, json, "null"), "answered 504"],
  ]) {
    interfere = answer;
    await page.getByLabel("Download as Excel").click();
    await shows(page, "#download .danger", said);
    await page.getByRole("button", { name: "Dismiss" }).click();
  }
  interfere = answering(200, html, "<h1>Sign in</h1>");
  await page.getByLabel("Next page").click();
  await shows(page, ".state", "session has expired");
  assert.deepEqual(names, []);

  interfere = undefined;
  await page.locator(".state").getByRole("button", { name: "Reload to sign in" }).click();
  await shows(page, "#position", "Rows 21–40 of 1,234");
});

test("a double click saves one file, and downloads run side by side", async (t) => {
  const page = await open(t, U1);
  const [names, release] = [savedNames(page), await hold(page, "export")];
  await page.getByLabel("Download as CSV").dblclick();
  for (const format of ["CSV", "Parquet", "JSONL"]) await page.getByLabel(`Download as ${format}`).click();
  assert.equal(await page.locator("#download .strip").count(), 3);
  release();
  while (names.length < 3) await page.waitForEvent("download");
  assert.deepEqual(names.sort(), ["order_his.csv", "order_his.jsonl", "order_his.parquet"]);
});

test("a download has the order and the columns on show", async (t) => {
  const page = await open(t, `${U1}&sort=amount:desc&hide=note&hide=user`);
  await column(page, "amount");
  const expected = hbpage(["export", LAYOUTS[0], "--eq", "user=u1", "--sort", "amount:desc", "--select", "date,game,status,amount", "--format", "jsonl", "--out", "-"]);
  assert.equal((await saved(page, "Download as JSONL")).bytes.toString(), expected);
});
