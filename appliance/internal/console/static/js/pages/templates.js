// The list of templates, and one template with its builds.
import { get, namesIn, route } from "../api.js";
import { h } from "../dom.js";
import { count, duration, mib, size } from "../format.js";
import { remember } from "../router.js";
import { plain } from "../text.js";
import { buildLog } from "../ui/build-log.js";
import { live } from "../ui/live.js";
import { badge, choice, empty, facts, heading, link, muted, notice, section, time } from "../ui/parts.js";
import { PAGE_SIZE, Pager, table } from "../ui/table.js";

/** @param {View} view */
export function templatesPage(view) {
  const pager = new Pager();
  /** @type {(signal: AbortSignal) => Promise<ApiPage<Template>>} */
  const load = (signal) => get("templates", signal, { limit: PAGE_SIZE, cursor: pager.cursor });
  const list = live(view.signal, load, /** @returns {Child} */ ({ items, next_cursor: next }) => {
    const [own, builtin] = [items.filter((t) => !t.builtin), items.filter((t) => t.builtin)];
    const names = new Map(items.map((t) => [t.id, t.name]));
    return [
      own.length > 0 ? rows("The team's templates", own, names) : !next && !pager.cursor && none(),
      builtin.length > 0 && section("Built in", rows("Built-in templates", builtin, names)),
      pager.controls(next, list.refresh),
    ];
  });
  return [heading("Templates", { about: "What sandboxes start from: a root image, saved already booted." }), list.node];
}

/**
 * @param {string} name
 * @param {Template[]} templates
 * @param {Map<string, string>} names
 */
function rows(name, templates, names) {
  return table(name, [
    ["Name", (t) => [h("strong", {}, link("templates", t.id, t.name)), h("p", { class: "muted small" }, t.description ?? ["From ", origin(t, names)])], "wide"],
    ["State", state],
    ["Version", (t) => t.version > 0 && `v${t.version}`],
    ["Size", (t) => !!t.defaults.vcpu && size(t.defaults)],
    ["Last build", (t) => (t.latest_build ? time(t.latest_build.started_at) : muted("On first use"))],
  ], templates, (t) => t.id);
}

/**
 * A template stays ready while a later build runs, or has failed.
 * @param {Template} template
 */
const state = ({ state, latest_build: build }) => [badge(state), build && build.state !== state && [muted(` v${build.version} `), badge(build.state)]];

/**
 * @param {Template} template
 * @param {Map<string, string>} names
 */
const origin = (template, names) => names.get(template.from_template ?? "") ?? template.from_template ?? template.from_image ?? template.from_archive;

function none() {
  return empty("The team has no templates yet", "A template adds your own tools to a built-in one or to a container image.", {
    "Command line": "ingle template create acme --from-template base --run 'git init /workspace'",
    Terraform: 'resource "ingle_template" "acme" {\n  name          = "acme"\n  from_template = "base"\n  steps         = [{ run = "git init /workspace" }]\n}',
  });
}

/** @param {View} view */
export function templatePage(view) {
  const log = buildLog(view.signal);
  const templateNames = namesIn("templates");
  /** @type {(signal: AbortSignal) => Promise<[Template, Map<string, string>]>} */
  const load = (signal) => Promise.all([get(route`templates/${view.ref}`, signal), templateNames(signal)]);
  const page = live(view.signal, load, /** @returns {Child} */ ([template, names]) => {
    const build = template.latest_build;
    const versions = [...new Set([build?.version ?? [], template.versions ?? []].flat())].sort((a, b) => b - a);
    const version = versions.find((kept) => String(kept) === view.query.get("version")) ?? versions[0];
    log.show(template.id, version);
    const choose = (/** @type {string} */ value) => {
      remember(view, { version: value });
      page.refresh();
    };
    return [
      summary(template, names),
      !!template.steps?.length && section("Steps", h("ol", { class: "card steps" }, template.steps.map(step))),
      version === undefined
        ? empty("Not built yet", "It is built when a sandbox first uses it.", { "Command line": `ingle sandbox create --template ${template.name}` })
        : h("div", { class: "row spread", "data-key": "log" }, h("h2", {}, "Build log"),
          choice("Version", [["", `Latest build (v${versions[0]})`], ...versions.slice(1).map((kept) => /** @type {[string, string]} */ ([String(kept), `v${kept}`]))], String(version), choose)),
    ];
  }, () => heading(view.ref, { section: "templates" }));
  return [page.node, log.node];
}

/**
 * @param {Template} template
 * @param {Map<string, string>} names
 */
function summary(template, names) {
  const build = template.latest_build;
  const took = build && (build.finished_at ? Date.parse(build.finished_at) : Date.now()) - Date.parse(build.started_at);
  return [
    heading(template.name, { section: "templates", beside: state(template), about: template.description }),
    build?.status_message && build.state !== "ready" && notice(build.state === "failed" ? "bad" : "busy", plain(build.status_message)),
    facts([
      ["From", template.builtin ? "Built in" : origin(template, names)],
      ["Version", template.version > 0 ? `v${template.version}` : "None yet"],
      ["Size", !!template.defaults.vcpu && size(template.defaults)],
      ["Disk", !!template.defaults.disk_mib && mib(template.defaults.disk_mib)],
      ["Warm pool", !!template.warm_pool && `${template.warm_ready ?? 0} of ${template.warm_pool} ready`],
      ["Last build", build && time(build.started_at)],
      ["Build time", took !== undefined && duration(Math.max(0, took) / 1000)],
      ["From the cache", !!build?.cached_steps && count(build.cached_steps, "step")],
    ]),
  ];
}

/** @param {Step} step */
function step({ run, env, workdir, user, copy }) {
  const given = Object.entries({ run, workdir, user, copy: copy?.destination, env: env && Object.keys(env).join(", ") });
  const [kind, text] = given.find(([, value]) => value) ?? [];
  return h("li", {}, muted(kind), h("pre", {}, text));
}
