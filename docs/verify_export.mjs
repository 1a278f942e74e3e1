// Checks an export, or an evidence pack that has been unzipped, against ledger-format.md.
// Usage: node verify_export.mjs FILE, or: node verify_export.mjs DIRECTORY PUBLIC_KEY
import { createHash, createPublicKey, verify } from "node:crypto";
import { readFileSync } from "node:fs";

/** @typedef {Record<string, string>} Header */
/** @typedef {{header: Header, hash: string, body?: Record<string, {salt: string, value: string}>}} Entry */
/** @typedef {Entry & {line: number}} Placed */

/** @typedef {{index: number, size: number, path: string[]}} Proof */

const [path, keyFile] = process.argv.slice(2);
let line = 0;
/** @type {(ok: unknown, why: string, at?: number) => void} */
const need = (ok, why, at = line) => {
  if (ok) return;
  console.error(`BROKEN: ${at ? `line ${at}: ` : ""}${why}`);
  process.exit(1);
};
/** @type {(text: string) => string} */
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
/** @type {(json: string) => number | undefined} */
const strings = (json) => json.match(/"(?:[^"\\]|\\.)*"/g)?.length;

/** @type {(file: string) => string} */
const read = (file) => new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));

/** Rules 1 to 3. @type {(entry: Entry, prev: Entry | undefined) => void} */
const checkEntry = ({ header, hash, body, ...unknown }, prev) => {
  need(Object.keys(unknown).length === 0, "an unknown member");
  const names = Object.keys(header).sort();
  need(names.every((n) => typeof header[n] === "string" && !/[=\n]/.test(n) && !header[n].includes("\n")), "malformed header");
  need(["1", "2", "3", "4"].includes(header.format), "unknown entry format");
  need(sha256(names.map((n) => `${n}=${header[n]}\n`).join("")) === hash, "the hash is not that of the header");
  need(header.agent_id && (!prev || header.agent_id === prev.header.agent_id), "the entry is not of this ledger");
  need(header.seq === String(Number(prev?.header.seq ?? 0) + 1), "seq is out of order");
  need(header.prev_hash === (prev?.hash ?? "0".repeat(64)), "prev_hash is not the previous hash");
  need(header.at >= (prev?.header.at ?? ""), "the time is missing or goes back");
  for (const [name, { salt, value, ...more }] of Object.entries(body ?? {})) {
    need(typeof salt === "string" && salt.length === 32 && typeof value === "string" && Object.keys(more).length === 0, `${name} is malformed`);
    need(sha256(salt + value) === header[`commit_${name}`], `${name} does not match its commitment`);
  }
};

/** Rule 4. @type {(ledger: Placed[]) => void} */
const checkErasures = (ledger) => {
  /** The line of the last order to erase each field of each memory, in one entry or in all. @type {Map<string, number>} */
  const orders = new Map();
  let deleted = 0;
  /** The review that each memory in quarantine waits for. @type {Map<string, string>} */
  const hidden = new Map();
  for (const { header, line: at } of ledger) {
    if (header.action === "delete_agent") deleted = at;
    if (header.action === "quarantine") hidden.set(header.memory_id, header.review_id);
    if (header.verdict === "approved" && hidden.get(header.memory_id) === header.review_id) hidden.delete(header.memory_id);
    if (header.action !== "redact") continue;
    for (const name of (header.erases ?? "").split(" ")) {
      for (const seq of (header.targets ?? "all").split(" ")) orders.set(`${header.memory_id ?? ""}\n${name}\n${seq}`, at);
    }
  }
  for (const { header, body, line: at } of ledger) {
    for (const name of Object.keys(header).filter((n) => n.startsWith("commit_")).map((n) => n.slice(7))) {
      const lines = ["all", header.seq].map((seq) => orders.get(`${header.memory_id ?? ""}\n${name}\n${seq}`) ?? 0);
      const ordered = Math.max(deleted, ...lines) > at;
      const withheld = keyFile && hidden.has(header.memory_id) && !Object.hasOwn(body ?? {}, name);
      need(withheld || ordered !== Object.hasOwn(body ?? {}, name), `${name} ${ordered ? "outlived its erasure" : "is missing with no order"}`, at);
    }
  }
};

/** @type {(receipt: Record<string, string>, claims: Record<string, string> | undefined) => void} */
const checkClaims = (receipt, claims = {}) => {
  for (const name of ["on_behalf_of", "conversation", "checked"].filter((n) => claims[n])) {
    const salt = claims[`${name}_salt`];
    need(salt?.length === 32 && sha256(salt + claims[name]) === receipt[`commit_${name}`], `a receipt's ${name} does not match its commitment`);
  }
};

/** Returns the hashes of each ledger's entries. @type {(text: string) => Map<string, string[]>} */
const checkExport = (text) => {
  /** @type {Map<string, string[]>} */
  const seen = new Map();
  /** @type {Placed[]} */
  let ledger = [];
  let entries = 0;
  let holds = 0;
  let walls = 0;
  let receipts = 0;
  let lastReceipt = "";
  let version = 0;
  let ended = false;
  for (const raw of text.split("\n")) {
    line++;
    if (!raw.trim()) continue;
    const row = JSON.parse(raw);
    need(strings(raw) === strings(JSON.stringify(row)), "a member is repeated");
    const last = ledger.at(-1);
    need(!ended, "a line follows the end");
    if (!version) {
      version = row.memanto_export;
      need([1, 2, 3].includes(version), "not an export of version 1, 2 or 3");
    } else if (row.hold && version >= 2) {
      holds++;
    } else if (row.wall && version >= 3) {
      walls++;
    } else if (row.receipt && version >= 3 && !last) {
      need(row.receipt.id > lastReceipt, "the receipt is repeated or out of order");
      if (row.receipt.memanto_receipt > 1) checkClaims(row.receipt, row.receipt);
      lastReceipt = row.receipt.id;
      receipts++;
    } else if (row.header) {
      checkEntry(row, last);
      need(!seen.has(row.header.agent_id), "the ledger appears twice");
      ledger.push({ ...row, line });
      entries++;
    } else if (row.head) {
      need(last && row.head.agent_id === last.header.agent_id && row.head.seq === ledger.length && row.head.hash === last.hash, "the head does not name the last entry");
      checkErasures(ledger);
      seen.set(row.head.agent_id, ledger.map((entry) => entry.hash));
      ledger = [];
    } else {
      need(!last && row.end?.ledgers === seen.size && row.end.entries === entries && (row.end.holds ?? 0) === holds, "not an entry, a head or a true end");
      need((row.end.receipts ?? 0) === receipts && (row.end.walls ?? 0) === walls, "the count of receipts or walls is wrong");
      ended = true;
    }
  }
  need(ended, "the export is cut short", line + 1);
  line = 0;
  console.log(`${keyFile ? "Read" : "OK:"} ${entries} entries in ${seen.size} ledgers`);
  return seen;
};

/** An inclusion proof, as in RFC 9162, section 2.1.3.2. @type {(leaf: string, proof: Proof, root: string | undefined) => boolean} */
const proves = (leaf, { index, size, path: steps }, root) => {
  /** @type {(prefix: number, ...parts: Buffer[]) => Buffer} */
  const hash = (prefix, ...parts) => createHash("sha256").update(Buffer.concat([Buffer.of(prefix), ...parts])).digest();
  let node = hash(0, Buffer.from(leaf));
  let [at, last] = [index, size - 1];
  for (const step of steps.map((hex) => Buffer.from(hex, "hex"))) {
    if (last === 0) return false;
    const onTheRight = at % 2 === 1 || at === last;
    node = onTheRight ? hash(1, step, node) : hash(1, node, step);
    while (onTheRight && at % 2 === 0 && at > 0) [at, last] = [at >> 1, last >> 1];
    [at, last] = [at >> 1, last >> 1];
  }
  return index < size && last === 0 && node.toString("hex") === root;
};

/** Returns the root that the key signed. @type {(jws: string) => string} */
const openRoot = (jws) => {
  const [header, payload, signature] = jws.trim().split(".");
  const file = readFileSync(keyFile);
  const key = createPublicKey(file.includes("BEGIN") ? file : { key: file, format: "der", type: "spki" });
  const signed = verify("sha256", Buffer.from(`${header}.${payload}`), { key, dsaEncoding: "ieee-p1363" }, Buffer.from(signature, "base64url"));
  need(signed, "the key did not sign checkpoint.jws");
  const { memanto_root: version, root } = JSON.parse(Buffer.from(payload, "base64url").toString());
  need(version === 1, "not a root of version 1");
  return root;
};

/** The UTC day in a receipt's id. @type {(id: string) => string} */
const dayOf = (id) => {
  const milliseconds = [...id.slice(0, 10)].reduce((sum, digit) => sum * 32 + "0123456789abcdefghjkmnpqrstvwxyz".indexOf(digit), 0);
  return new Date(milliseconds).toISOString().slice(0, 10);
};

const checkPack = () => {
  const root = openRoot(read(`${path}/checkpoint.jws`));
  const ledgers = checkExport(read(`${path}/ledgers.jsonl`));
  const { memanto_pack: version, heads, days } = JSON.parse(read(`${path}/pack.json`));
  need(version === 1 || version === 2, "not a pack of version 1 or 2");
  let newerEntries = [...ledgers.values()].flat().length;
  for (const [agent, { seq, hash, salt, proof }] of Object.entries(heads)) {
    need(proves(`ledger\n${salt}\n${agent}\n${seq}\n${hash}\n`, proof, root), `the root does not have the head of ${agent}`);
    need(ledgers.get(agent)?.[seq - 1] === hash, `${agent} does not pass through its signed head`);
    newerEntries -= seq;
  }
  for (const [day, sealed] of Object.entries(days)) {
    need(proves(`receipts\n${day}\n${sealed.root}\n`, sealed.proof, root), `the root does not have the receipts of ${day}`);
  }
  const [leaves, reads, newer, lost] = [new Set(), new Set(), new Set(), new Set()];
  for (const raw of read(`${path}/receipts.jsonl`).split("\n").filter(Boolean)) {
    const { leaf, proof, claims } = JSON.parse(raw);
    const { memanto_receipt: format, id, from, ...rest } = JSON.parse(leaf);
    need([1, 2].includes(format) && from.length === 1 && ledgers.has(from[0].agent_id), `${id} is not a read of these ledgers`);
    need(!leaves.has(`${id} ${from[0].agent_id}`), `${id} is there twice`);
    leaves.add(`${id} ${from[0].agent_id}`);
    checkClaims(rest, claims);
    need(!proof || proves(leaf, proof, days[dayOf(id)]?.root), `the root does not have ${id}`);
    const [first] = id.split(".");
    const hash = ledgers.get(from[0].agent_id)?.[from[0].seq - 1];
    reads.add(first);
    if (!proof) newer.add(first);
    if (!hash || hash !== (from[0].hash ?? hash)) lost.add(first);
  }
  if (lost.size) console.log(`Warning: ${lost.size} reads were of a history that these ledgers no longer have.`);
  console.log(`OK: ${reads.size} reads; not signed: ${newerEntries} entries and ${newer.size} reads. index.html is not checked.`);
};

try {
  if (!path || process.argv.length > 4) throw new Error("usage: node verify_export.mjs FILE, or: node verify_export.mjs DIRECTORY PUBLIC_KEY");
  if (keyFile) checkPack();
  else checkExport(read(path));
} catch (error) {
  need(false, error instanceof Error ? error.message : String(error));
}
