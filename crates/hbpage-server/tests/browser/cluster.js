// A table on HBase, and one browser. The Rust test that starts these scripts sets the variables.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { after } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { hbpage, launch, openTab, serve } from "./support.js";

export const TABLE = process.env.WEB_TABLE;
writeFileSync(
  "history.toml",
  `table = "${TABLE}"
key = "{user}|{at}"
time = "at"
[fields]
user = { type = "text" }
at   = { type = "timestamp", unit = "ms", subtract_from = "max" }
n    = { type = "int", column = "d:n" }
note = { type = "text", column = "d:note" }
`,
);

export const browser = await launch();
after(() => browser.close());

/** The numbers from `first` down to `last`, which is the order of their rows. */
export function countdown(first, last) {
  return Array.from({ length: first - last + 1 }, (_, index) => String(first - index));
}

/** Writes a user's rows with these numbers, one minute apart from March 2024. */
export function write(user, numbers, note = "") {
  const lines = numbers.map((n) => `${user},${new Date(Date.UTC(2024, 2, 1, 0, Number(n))).toISOString()},${n},${note}`);
  hbpage(["load", "history.toml", "-"], `user,at,n,note\n${lines.join("\n")}`);
}

const CLASSES = execFileSync(`${import.meta.dirname}/../../../../testbed/hbase`, ["classes"], { encoding: "utf8" }).trim();

/** Runs a fixture of testbed/java on the table, with Apache's client. */
export async function apache(fixture, ...words) {
  const [port, secret] = readFileSync(`${process.env.WEB_CLUSTER}/control.port`, "utf8").split(" ");
  const length = (n) => Buffer.from(n.toString(16).padStart(8, "0"), "hex");
  const frames = [secret, CLASSES, fixture, TABLE, ...words].map((word) => Buffer.from(String(word)));
  const socket = connect(port, "127.0.0.1");
  socket.write(Buffer.concat([length(frames.length), ...frames.flatMap((frame) => [length(frame.length), frame])]));
  const reply = Buffer.concat(await socket.toArray());
  assert.equal(reply.subarray(8, 8 + reply.readInt32BE(4)).toString(), "");
}

/** Starts a server, and gives a function that opens a user's history on it. */
export async function site(...args) {
  const server = await serve(["serve", ...args]);
  const open = async (t, user, more = "", prepare = () => {}) => {
    const page = await openTab(t, browser, server.url);
    await prepare(page);
    await page.goto(`/?eq=user%3D${user}${more}`);
    return page;
  };
  return { open, ...server };
}

/** Has the Rust test do its harm to the cluster, and says whether that happened. */
export async function disturb() {
  const socket = connect(process.env.WEB_CONTROL_PORT, "127.0.0.1");
  socket.write("now\n");
  return (await socket.toArray()).join("") === "done";
}

/** A link to the cluster's servers that a test can slow down or cut. `flags` route a command through it. */
export async function slowLink() {
  const [sockets, listeners] = [new Set(), []];
  const link = { flags: [], delay: 0, isCut: false, refused: 0 };
  link.cut = () => {
    link.isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  link.close = () => {
    link.cut();
    for (const listener of listeners) listener.close();
  };
  for (const address of process.env.WEB_SERVERS.split(" ")) {
    const listener = createServer({ noDelay: true }, (client) => {
      if (link.isCut) return void (link.refused++, client.destroy());
      const server = connect({ port: address.split(":")[1], host: "127.0.0.1", noDelay: true });
      for (const socket of [client, server]) sockets.add(socket.on("error", () => {}));
      client.pipe(server);
      server.forEach(async (chunk) => void (await pause(link.delay), client.write(chunk))).catch(() => {});
    });
    await once(listener.listen(0, "127.0.0.1"), "listening");
    listeners.push(listener);
    link.flags.push("--resolve", `${address}=127.0.0.1:${listener.address().port}`);
  }
  return link;
}
