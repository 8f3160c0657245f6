// Fills the page. The address holds the selected module or the search, so both can be bookmarked.
/* global Graph, Sections, byId, unpack */

const TYPING_PAUSE_MS = 150;

/** @type {LinkReport} */
const report = JSON.parse(byId("report").textContent);
/** @type {Promise<SymbolColumns> | undefined} */
let symbols;
const sections = new Sections(report);
const costs = report.modules.map(({ edit }) => sections.weight(edit));
const highest = costs.reduce((most, cost) => Math.max(most, cost), Number.MIN_VALUE);
const canvas = /** @type {HTMLCanvasElement} */ (byId("graph"));
const graph = new Graph(
  canvas,
  report.modules,
  sections.labels,
  costs.map((cost) => cost / highest),
);
const [moduleSearch, symbolSearch] = /** @type {HTMLInputElement[]} */ (
  ["module-search", "symbol-search"].map(byId)
);

/** @param {number | undefined} module */
function select(module) {
  graph.selected = module;
  graph.draw();
  byId("graph-caption").textContent = graph.caption;
  const content =
    module === undefined ? [sections.modules(moduleSearch.value)] : sections.module(module, graph.edges);
  byId("module").replaceChildren(...content);
}

async function search() {
  byId("found").replaceChildren("Searching…");
  const all = await (symbols ??= unpack("symbol-data"));
  byId("found").replaceChildren(
    ...(symbolSearch.value.trim() ? sections.symbols(all, symbolSearch.value) : []),
  );
}

function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const [module, query] = [Number(wanted.get("module") ?? NaN), wanted.get("search")];
  select(module in report.modules ? module : undefined);
  if (wanted.has("module")) byId("imports").scrollIntoView();
  if (query !== null) {
    symbolSearch.value = query;
    search();
    byId("symbols").scrollIntoView();
  }
}

/**
 * @param {HTMLInputElement} input
 * @param {() => string} act Returns the address for what it has shown.
 */
function afterTyping(input, act) {
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => history.replaceState(null, "", act()), TYPING_PAUSE_MS);
  });
}

document.title = byId("title").textContent = `ThinLTO in ${report.link}`;
byId("totals").append(...sections.totals());
byId("hot-spots").append(...sections.hotSpots());
byId("near-misses").append(...sections.nearMisses());
byId("links").append(...sections.links());
byId("odr").append(...sections.conflicts());
followAddress();

addEventListener("hashchange", followAddress);
addEventListener("resize", () => graph.draw());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => graph.draw());
canvas.addEventListener("click", (event) => (location.hash = `module=${graph.moduleAt(event) ?? "none"}`));
canvas.addEventListener("mousemove", (event) => {
  byId("graph-caption").textContent = report.modules[graph.moduleAt(event) ?? -1]?.source ?? graph.caption;
});
afterTyping(moduleSearch, () => {
  select(undefined);
  return "#imports";
});
afterTyping(symbolSearch, () => {
  search();
  return `#${new URLSearchParams({ search: symbolSearch.value })}`;
});
