// A sandbox's family: what it was forked from, its snapshots, and their forks.
import { MAX_LISTED, getAll } from "../api.js";
import { h } from "../dom.js";
import { bytes, count, number } from "../format.js";
import { href } from "../router.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { badge, empty, muted, notice, time } from "../ui/parts.js";

const MAX_DRAWN = 500;
const MAX_DEPTH = 24;

/**
 * A member with neither a sandbox nor a snapshot is a sandbox that is deleted, or is not the caller's to see.
 * @typedef {{ id: string, sandbox?: Sandbox, snapshot?: Snapshot, parent?: Member, children: Member[] }} Member
 */

/**
 * @param {AbortSignal} signal
 * @param {string} id
 */
export function familyTree(signal, id) {
  /** @type {(turn: AbortSignal) => Promise<[ApiPage<Sandbox>, ApiPage<Snapshot>]>} */
  const load = (turn) => Promise.all([getAll("sandboxes", turn), getAll("snapshots", turn)]);
  return live(signal, load, ([sandboxes, snapshots]) => {
    const self = relate(sandboxes.items, snapshots.items).get(id);
    const partial = !!(sandboxes.next_cursor ?? snapshots.next_cursor) &&
      notice("rest", `The tree is drawn from the team's first ${number(MAX_LISTED)} sandboxes and snapshots by name, so it may lack some.`);
    if (!self?.parent && !self?.children.length) return [partial, none(self?.sandbox?.name ?? id)];
    const lineage = [self];
    for (let member = self.parent; member && lineage.length < MAX_DEPTH / 2; member = member.parent) lineage.unshift(member);
    return [partial, h("ul", { class: "card tree", "aria-label": "Snapshots and forks" }, branch(lineage[0] ?? self, lineage, { left: MAX_DRAWN }, 0))];
  }).node;
}

/**
 * @param {Sandbox[]} sandboxes
 * @param {Snapshot[]} snapshots
 */
function relate(sandboxes, snapshots) {
  /** @type {Map<string, Member>} */
  const members = new Map();
  for (const sandbox of sandboxes) members.set(sandbox.id, { id: sandbox.id, sandbox, children: [] });
  for (const snapshot of snapshots) members.set(snapshot.id, { id: snapshot.id, snapshot, children: [] });
  const born = (/** @type {Member} */ { sandbox, snapshot }) => Date.parse((sandbox ?? snapshot)?.created_at ?? "");
  for (const member of [...members.values()].sort((a, b) => born(a) - born(b))) {
    // A fork whose snapshot is gone hangs from the sandbox itself.
    const parentId = member.snapshot?.sandbox_id ?? members.get(member.sandbox?.snapshot_id ?? "")?.id ?? member.sandbox?.parent_id;
    if (!parentId) continue;
    member.parent = members.get(parentId) ?? { id: parentId, children: [] };
    member.parent.children.push(member);
    members.set(parentId, member.parent);
  }
  return members;
}

/**
 * @param {Member} member
 * @param {Member[]} lineage the way to the page's sandbox, which is always drawn
 * @param {{ left: number }} budget
 * @param {number} depth
 * @returns {Child}
 */
function branch(member, lineage, budget, depth) {
  budget.left--;
  const drawn = member.children.map((child) => (lineage.includes(child) || (budget.left > 0 && depth < MAX_DEPTH)) && branch(child, lineage, budget, depth + 1));
  const omitted = drawn.filter((child) => !child).length;
  const self = member === lineage.at(-1);
  return h("li", { "data-key": member.id },
    h("div", { class: "member", "aria-current": self && "true" }, describe(member, self)),
    drawn.length > 0 && h("ul", {}, drawn, omitted > 0 && h("li", {}, h("div", { class: "member muted" }, `and ${count(omitted, "other")}`))));
}

/**
 * @param {Member} member
 * @param {boolean} self
 */
function describe({ id, sandbox, snapshot }, self) {
  if (snapshot) {
    const kind = `${snapshot.checkpoint ? "Checkpoint" : "Snapshot"}${snapshot.has_memory ? "" : " of the disk"}`;
    return [icon("snapshot"), h("strong", {}, snapshot.name), muted(`${kind} · ${bytes(snapshot.stored_bytes)} · `, time(snapshot.created_at))];
  }
  if (!sandbox) return [icon("sandboxes"), h("a", { href: href("sandboxes", id) }, id.slice(0, 8)), muted("Deleted, or not yours to see")];
  return [
    icon("sandboxes"),
    h("strong", {}, self ? sandbox.name : h("a", { href: `${href("sandboxes", id)}?tab=snapshots` }, sandbox.name)),
    badge(sandbox.state),
    muted(self && "This sandbox · ", `${sandbox.owner_name} · `, time(sandbox.created_at)),
  ];
}

/** @param {string} name */
function none(name) {
  return empty("No snapshots or forks yet", "A snapshot saves memory and disk from one instant. A fork carries on from it, with its processes running.", {
    "Command line": `ingle snapshot create ${name} prepared\ningle sandbox fork --snapshot prepared try-a try-b`,
  });
}
