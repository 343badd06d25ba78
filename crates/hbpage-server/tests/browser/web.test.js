// The page on the embedded store. The topics are imported, so that they share one server and one browser.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { LAYOUTS, ODD_KEY, SCRIPT, U1, amounts, browser, open, server } from "./demo.js";
import { column, hbpage, openTab, saved, serve, shows } from "./support.js";
import "./abilities.js";
import "./charts.js";
import "./downloads.js";
import "./hands.js";
import "./mistakes.js";

test("the form filters, and Back and a reload keep the state", async (t) => {
  const page = await open(t, "/");
  await page.getByRole("textbox", { name: "user" }).fill("u1");
  await page.keyboard.press("Enter");
  await shows(page, "#total", /^1,234 rows$/);

  const condition = "status in (paid, sent) and amount >= 20";
  await page.getByLabel("From", { exact: true }).fill("2024-03-01");
  await page.getByLabel("To", { exact: true }).fill("2024-06-30");
  await page.getByLabel("Condition").fill(condition);
  await page.getByRole("button", { name: "Apply" }).click();
  await page.getByRole("button", { name: "Reverse" }).click();
  const expected = amounts("--from", "2024-03-01", "--to", "2024-06-30", "--where", condition, "--reverse");
  assert.deepEqual(await column(page, "amount"), expected);

  await page.getByRole("button", { name: "Plan" }).click();
  await page.reload();
  await shows(page, "#plan", "1 key range");
  assert.deepEqual(await column(page, "amount"), expected);
  assert.equal(await page.getByLabel("Condition").inputValue(), condition);

  await page.evaluate(() => history.go(-3));
  await shows(page, "#total", /^1,234 rows$/);
  assert.equal(await page.getByLabel("Condition").inputValue(), "");
});

test("every way of paging shows the right rows", async (t) => {
  const page = await open(t, U1);
  const isAt = async (position, ...flags) => {
    await shows(page, "#position", `Rows ${position} of 1,234`);
    assert.deepEqual(await column(page, "amount"), amounts(...flags));
  };
  await isAt("1–20");
  assert.ok(await page.getByLabel("Previous page").isDisabled());
  await page.getByLabel("Next page").click();
  await isAt("21–40", "--page", "2");
  await page.keyboard.press("ArrowRight");
  await page.reload();
  await isAt("41–60", "--page", "3");
  await page.getByLabel("Page 5").click();
  await isAt("81–100", "--page", "5");
  await page.getByLabel("Last page").click();
  await isAt("1,221–1,234", "--page", "last");
  assert.ok(await page.getByLabel("Next page").isDisabled());
  await page.keyboard.press("ArrowLeft");
  await isAt("1,201–1,220", "--page", "61");
  await page.keyboard.press("g");
  await page.keyboard.type("37\n");
  await isAt("721–740", "--page", "37");
  await page.locator("#size").selectOption("50");
  await isAt("701–750", "--page", "15", "--size", "50");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Shift+ArrowLeft");
  await isAt("1–50", "--size", "50");
});

test("rows never wait for the total, which can be renewed", async (t) => {
  const page = await openTab(t, browser, server.url);
  const held = [];
  await page.route("**/count", (route) => held.push(route), { times: 1 });
  await page.goto(U1);
  assert.equal((await column(page, "amount")).length, 20);
  await shows(page, "#position", /^Rows 1–20$/);
  await shows(page, "#total-age", "Counting…");
  await held[0].fulfill({ json: { rows: 700, exact: false } });
  await shows(page, "#total", /^1,234 rows$/);
  await shows(page, "#total-age", /^counted /);

  const [renewal] = await Promise.all([page.waitForRequest("**/count"), page.getByLabel("Count again").click()]);
  assert.match(renewal.postData(), /max_age=0s/);
  await shows(page, "#total-age", "counted just now");
});

test("a bar of the chart narrows the range to its rows", async (t) => {
  for (const [path, clicks] of [[`${U1}&from=2024-01-04`, 2], ["/?table=events", 2]]) {
    const page = await open(t, path);
    for (let click = 0; click < clicks; click++) {
      const bar = page.locator("#bars button:enabled").first();
      const rows = (await bar.getAttribute("aria-label")).split(": ")[1];
      await bar.click();
      await shows(page, "#total", new RegExp(`^${rows}$`));
    }
  }
});

test("an outer bar stays within the range, however that is spelled", async (t) => {
  const page = await openTab(t, browser, server.url);
  for (const range of ["from=2024-01-01&to=2024-06-03", "from=20240104&to=20240604", "from=2024-01-04T20:00Z&before=2024-06-05", "from=2020-01-01&to=2024-06-02"]) {
    for (const index of [0, -1]) {
      await page.goto(`${U1}&${range}`);
      const bar = page.locator("#bars button").nth(index);
      const rows = (await bar.getAttribute("aria-label")).split(": ")[1];
      await bar.click();
      await shows(page, "#total", new RegExp(`^${rows}$`));
    }
  }
});

test("an edited link is no dead end", async (t) => {
  const page = await open(t, `${U1}&page=999`);
  await page.getByLabel("Previous page").click();
  await shows(page, "#position", "Rows 1,221–1,234 of 1,234");
  for (const wrong of ["size=0", "size=10001", "page=x"]) {
    await page.goto(`${U1}&${wrong}`);
    await shows(page, "#position", "Rows 1–20 of 1,234");
  }
  await page.keyboard.type("G3\n");
  await shows(page, "#position", "Rows 41–60");

  await page.goto(`${U1}&from=2024-01-01&to=2024-13-01`);
  await page.locator('#end[aria-invalid="true"]').waitFor();
  assert.equal(await page.locator("#from").getAttribute("aria-invalid"), "false");
});

test("a plan without filters says so on both lines", async (t) => {
  const page = await open(t, `${U1}&plan=true`);
  await shows(page, "#plan", "The store filtersNothinghbpage filtersNothing");
});

test("headings, labels and buttons stay in view at any width", async (t) => {
  const page = await open(t, `${U1}&size=100`);
  await page.locator("#axis span").first().waitFor();
  for (const width of [1280, 320]) {
    await page.setViewportSize({ width, height: 700 });
    await page.waitForFunction(() => {
      const boxes = [...document.querySelectorAll("#axis span")].map((label) => label.getBoundingClientRect());
      return boxes.slice(1).every((box, index) => box.left >= boxes[index].right);
    });
    const last = await page.getByLabel("Download as Parquet").boundingBox();
    assert.ok(last.x + last.width <= width - 12);
    await page.locator("tbody tr").last().focus();
    await page.waitForFunction(() => Math.abs(document.querySelector("th").getBoundingClientRect().top) <= 1);
  }
  await page.locator("#grid.wide.more").waitFor();
});

test("a preset is a range of days in the table's zone", async (t) => {
  const page = await openTab(t, browser, server.url);
  await page.clock.setFixedTime("2024-03-31T17:00:00Z");
  await page.goto(U1);
  await page.locator("#preset").selectOption("Last month");
  assert.match(page.url(), /from=2024-03-01&to=2024-03-31/);
  assert.deepEqual(await column(page, "amount"), amounts("--from", "2024-03-01", "--to", "2024-03-31"));
});

test("cells stay text and keep every digit", async (t) => {
  const page = await open(t, U1);
  await page.getByLabel("Table").selectOption("odd");
  await shows(page, "#total", "4 rows");
  assert.deepEqual(await column(page, "name"), [ODD_KEY, "a", "b", "c"]);
  assert.deepEqual(await column(page, "long"), ["9007199254740993", "-9223372036854775807", "1234567890123456789", "–"]);
  assert.deepEqual(await column(page, "note"), [SCRIPT, '=1+1 " 12345678901234567890 用户\\u202E\\n', '""', "–"]);
  await shows(page, "#notice", "does not fit 1 row");

  await page.locator("tbody tr").first().click();
  await page.reload();
  for (const text of [SCRIPT, "9007199254740993", ODD_KEY]) await shows(page, "#detail dd", text);
  assert.equal(await page.locator("main script, main img, dialog script, dialog img").count(), 0);

  await page.keyboard.press("Escape");
  const csv = (await saved(page, "Download as CSV")).bytes.toString();
  assert.ok(csv.startsWith(`\ufeffname,long,note`) && csv.includes(`${ODD_KEY},`) && csv.includes(`"'=1+1`), csv);
  assert.ok(csv.includes("9007199254740993") && csv.includes("1234567890123456789"), csv);
});

test("a row's key is taken apart", async (t) => {
  const page = await open(t, "/?table=events&eq=user%3Du42");
  const [, uid] = await column(page, "uid");
  await page.keyboard.type("jj\n");
  await shows(page, "#detail", "stored as");
  const [user, at, id] = await page.locator(".whole-key .tint").allTextContents();
  assert.deepEqual([user, at.length, id], ["u42", 19, uid.padStart(19, "0")]);
  await page.goBack();
  await page.locator("#detail").waitFor({ state: "hidden" });
});

test("errors and empty results say what to do", async (t) => {
  const page = await open(t, U1);
  await page.getByLabel("Condition").fill("note = '😀' and amont > 5");
  await page.keyboard.press("Enter");
  await shows(page, "#filter-error mark", /^amont$/);
  await shows(page, "#filter-error span", "amount");

  await page.getByLabel("Condition").fill("amount < 0");
  await page.keyboard.press("Enter");
  await shows(page, ".state", "No rows match");
  assert.ok(await page.locator("#filter-error").isHidden());

  await page.route("**/page", (route) => route.abort(), { times: 1 });
  await page.getByRole("button", { name: "Clear the filters" }).click();
  await page.getByRole("button", { name: "Try again" }).click();
  assert.equal((await column(page, "amount")).length, 20);

  for (const [path, title] of [[`${U1}&page=999`, "Nothing on this page"], [`${U1}&cursor=x`, "no longer fits"], ["/?table=x", "No such table"]]) {
    await page.goto(path);
    await shows(page, ".state", title);
  }
});

test("with a token and a scope, it asks once, pages and downloads", async (t) => {
  const guarded = await serve(["serve", LAYOUTS[0], "--scope", "user=X-User"], { HBPAGE_TOKEN: "s3cret" });
  t.after(guarded.stop);
  const page = await openTab(t, browser, guarded.url, { extraHTTPHeaders: { "X-User": "u1" } });
  await page.goto("/");
  await page.getByLabel("Bearer token").fill("wrong");
  await page.keyboard.press("Enter");
  await shows(page, "#token-error", "refused");
  await page.getByLabel("Bearer token").fill("s3cret");
  await page.keyboard.press("Enter");
  await shows(page, "#total", /^1,234 rows$/);
  assert.equal(await page.getByRole("textbox", { name: "user" }).count(), 0);

  await page.getByLabel("Count by").selectOption("status");
  await page.locator("#groups button").first().waitFor();
  const counts = await page.locator("#groups strong").allTextContents();
  assert.equal(counts.reduce((sum, rows) => sum + Number(rows.replace(",", "")), 0), 1234);
  assert.equal(await page.locator('#by-field option[value="user"]').count(), 0);

  const csv = await saved(page, "Download as CSV");
  assert.equal(csv.name, "order_his.csv");
  assert.equal(csv.bytes.toString(), hbpage(["export", LAYOUTS[0], "--eq", "user=u1", "--for-excel", "--misfit-columns", "--out", "-"]));
  const excel = await saved(page, "Download as Excel");
  assert.deepEqual([excel.name, excel.bytes.includes("xl/worksheets/sheet1.xml")], ["order_his.xlsx", true]);

  await page.route("**/export", (route) => route.abort());
  await page.getByLabel("Download as CSV").click();
  await shows(page, "#download", "nothing was saved");
});

test("a narrow dark screen needs no sideways scrolling of the page", async (t) => {
  const page = await open(t, `${U1}&page=30&plan=true`, { viewport: { width: 360, height: 700 }, colorScheme: "dark" });
  await shows(page, "#position", "of 1,234");
  await page.locator("#bars button").first().waitFor();
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth === document.documentElement.clientWidth));
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(15, 18, 19)");
  await page.getByLabel("Switch between light and dark").click();
  assert.equal(await background(), "rgb(245, 246, 246)");
});

test("the rows of a set are listed together, and opened by their table", async (t) => {
  const fields = 'k = { type = "text" }\nshard = { values = ["eu", "us"] }\nnote = { type = "text", column = "d:note" }';
  writeFileSync("set.toml", `table = "notes_{shard}"\nkey = "{k}"\n[fields]\n${fields}`);
  hbpage(["load", "set.toml", "-"], "k,shard,note\na,eu,first\na,us,second\nb,eu,third");
  const own = await serve(["serve", "set.toml"]);
  t.after(own.stop);
  const page = await openTab(t, browser, own.url);
  await page.goto("/");
  await shows(page, "#total", "3 rows");
  assert.deepEqual(await column(page, "note"), ["first", "second", "third"]);
  await page.locator("tbody tr").nth(1).click();
  await page.reload();
  for (const text of ["second", "notes_us"]) await shows(page, "#detail dd", text);
});
