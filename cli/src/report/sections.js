// The tables of the page.
/* exported Sections */
/* global amount, code, duration, element, numberColumn, table, whole, withBar */

/** The upper ends of the histogram's columns, in instructions over the limit. */
const EXCESSES = [5, 10, 25, 50, 100, 250, 500, 1000, Infinity];
const MOST_IMPORTERS_LISTED = 4;
/** As lld names one: `lib/libnet.a(http.o at 1234)`. */
const ARCHIVE_MEMBER = /[^\s(]+\(([^()]+) at \d+\)/g;

class Sections {
  /** @param {LinkReport} report */
  constructor(report) {
    this.report = report;
    this.ranks = new Map(report.modules.map(({ name }, module) => [name, module]));
    this.labels = shortNames(report.modules.map(({ source }) => source));
    this.isMeasured = report.hot_spots.whole_link.unmeasured === 0;
  }

  /** @param {Cost} cost */
  weight(cost) {
    return (this.isMeasured ? cost.seconds : cost.instructions) ?? 0;
  }

  /**
   * @param {number | string} module Its position or its name. A past link's may be gone.
   * @returns {Content}
   */
  link(module) {
    const rank = typeof module === "number" ? module : this.ranks.get(module);
    if (rank === undefined) return String(module);
    const anchor = element("a", "", this.labels[rank]);
    return Object.assign(anchor, { href: `#module=${rank}`, title: this.report.modules[rank].name });
  }

  totals() {
    const { totals, hot_spots: spots, excesses, odr } = this.report;
    const figures = {
      "ThinLTO modules": whole(totals.modules),
      "Imported definitions": whole(totals.imports),
      "Mean fan-out": totals.mean_fan_out.toFixed(1),
      "Backend CPU time": duration(spots.whole_link),
      "Too large to import": whole(excesses.length),
      "ODR conflicts": odr.checked ? whole(odr.conflicts.length) : "unchecked",
    };
    return Object.entries(figures).map(([name, it]) =>
      element("div", "", element("dt", "", name), element("dd", "", it)),
    );
  }

  /** @param {string} query */
  modules(query) {
    const { modules } = this.report;
    const matches = matcher(query);
    const found = [...modules.keys()].filter((it) => matches(`${modules[it].source} ${modules[it].name}`));
    found.sort((a, b) => modules[b].edit.backends - modules[a].edit.backends);
    return table(found, [
      { title: "Module", cell: (it) => this.link(it) },
      numberColumn("Imports from", (it) => modules[it].sources.length),
      numberColumn("Imported by", (it) => modules[it].edit.backends - 1),
    ]);
  }

  /**
   * @param {number} module
   * @param {Edge[]} edges
   */
  module(module, edges) {
    const { name, source, own, edit } = this.report.modules[module];
    /** @param {Cost} cost */
    const work = (cost) =>
      amount(cost.instructions, "instruction") + (cost.seconds === null ? "" : `, ${duration(cost)}`);
    /** @type {(title: string, colour: string, near: "source" | "importer", far: "source" | "importer") => Node[]} */
    const neighbours = (title, colour, near, far) => {
      const rows = edges.filter((edge) => edge[near] === module);
      return [
        element("h3", colour, `${title} ${amount(rows.length, "module")}`),
        table(rows, [
          { title: "Module", cell: (it) => this.link(it[far]) },
          numberColumn("Definitions", (it) => it.count),
        ]),
      ];
    };
    return [
      element("h3", "", this.labels[module]),
      element("p", "", code(source), element("br", ""), code(name)),
      element(
        "p",
        "",
        `Its backend: ${work(own)}. An edit re-runs up to ${amount(edit.backends, "backend")}: ${work(edit)}.`,
      ),
      ...neighbours("Imported by", "outward", "source", "importer"),
      ...neighbours("Imports from", "inward", "importer", "source"),
    ];
  }

  hotSpots() {
    const { modules, functions, notes, whole_link: all } = this.report.hot_spots;
    /** @type {(title: string, spots: HotSpot[], name: (spot: HotSpot) => Content) => Node} */
    const list = (title, spots, name) =>
      table(spots, [
        { title, cell: (it) => withBar(name(it), this.weight(it.cost) / this.weight(spots[0].cost)) },
        numberColumn("Backends", (it) => it.cost.backends),
        all.seconds === null
          ? numberColumn("Instructions", (it) => it.cost.instructions)
          : { title: "CPU time", cell: (it) => duration(it.cost), isNumber: true },
      ]);
    const lists = [
      list("Module", modules, (it) => this.link(it.module)),
      list("Function", functions, (it) => code(it.name)),
    ];
    return [...notes.map((note) => element("p", "", `Note: ${note}.`)), element("div", "columns", ...lists)];
  }

  nearMisses() {
    const { near_misses: misses, excesses } = this.report;
    const counts = EXCESSES.map(() => 0);
    for (const excess of excesses) counts[EXCESSES.findIndex((end) => excess <= end)] += 1;
    const columns = counts.map((count, at) => {
      const column = element("div", "column");
      column.style.height = `${(90 * count) / Math.max(...counts)}px`;
      const start = whole((EXCESSES[at - 1] ?? 0) + 1);
      const range = EXCESSES[at] === Infinity ? `${start}+ over` : `${start}–${whole(EXCESSES[at])} over`;
      return element("div", "", whole(count), column, range);
    });
    const list = table(misses, [
      { title: "Function", cell: (it) => code(it.name) },
      { title: "Module", cell: (it) => this.link(it.module) },
      numberColumn("Instructions", (it) => it.instructions),
      numberColumn("Limit", (it) => it.threshold),
      numberColumn("Over by", (it) => it.instructions - it.threshold),
      numberColumn("Refused by", (it) => it.refusals),
    ]);
    return misses.length ? [element("div", "histogram", ...columns), list] : [list];
  }

  links() {
    const { history } = this.report;
    if (history.length === 0)
      return [element("p", "", "No backend has run yet. A whole link through thindb-ld is recorded here.")];
    return history.map(({ time, objects, handed_over: cause, rebuilt }, age) => {
      const outcome = objects
        ? `${whole(rebuilt.length)} of ${amount(objects, "object")} rebuilt`
        : "did not finish";
      const title = `${new Date(time * 1000).toLocaleString()}: ${cause ? `lld linked it, as ${cause}` : outcome}`;
      const reasons = table(rebuilt, [
        { title: "Module", cell: (it) => this.link(it.module) },
        { title: "Why", cell: (it) => it.reasons.join("; ").replace(ARCHIVE_MEMBER, "$1") },
      ]);
      const details = element("details", "", element("summary", "", title), element("div", "", reasons));
      return Object.assign(details, { open: age === 0 && rebuilt.length > 0 });
    });
  }

  conflicts() {
    const { conflicts, checked, unchecked } = this.report.odr;
    const rest = unchecked.length
      ? ` ${amount(unchecked.length, "module")} built without -g cannot be checked.`
      : "";
    const summary = `${amount(conflicts.length, "conflict")} in ${amount(checked, "module")} with debug info.${rest}`;
    const described = conflicts.flatMap(({ name, difference, further_differences: further, definitions }) => [
      element("h3", "", code(name)),
      element("p", "", [difference, ...further].join("; ")),
      table(definitions, [
        { title: "Defined at", cell: (it) => code(`${it.file}:${it.line}`) },
        { title: "Module", cell: (it) => this.link(it.module) },
        numberColumn("Definition", (it) => it.variant),
        numberColumn("Bytes", (it) => it.bytes),
      ]),
    ]);
    return [element("p", "", summary), ...described];
  }

  /**
   * @param {SymbolColumns} symbols
   * @param {string} query
   */
  symbols(symbols, query) {
    const dead = new Set(symbols.dead);
    const { names, linker_names: linkerNames, importers, instructions, modules } = symbols;
    const matches = matcher(query);
    const found = [...names.keys()].filter((it) => matches(names[it]) || matches(linkerNames[it]));
    found.sort((a, b) => names[a].length - names[b].length);
    /** @param {number} symbol */
    const fate = (symbol) => {
      const all = importers[symbol];
      if (all.length === 0) return dead.has(symbol) ? "dead" : "live, not imported";
      const links = all
        .slice(0, MOST_IMPORTERS_LISTED)
        .flatMap((it, at) => [at ? ", " : "imported by ", this.link(it)]);
      const rest = all.length - MOST_IMPORTERS_LISTED;
      return element("span", "", ...links, rest > 0 ? ` and ${whole(rest)} more` : "");
    };
    const list = table(found, [
      { title: "Symbol", cell: (it) => code(names[it]) },
      { title: "Module", cell: (it) => this.link(modules[it]) },
      {
        title: "Instructions",
        cell: (it) => (instructions[it] ? whole(instructions[it]) : "variable"),
        isNumber: true,
      },
      { title: "In the link", cell: fate },
    ]);
    const tally = element("p", "", `${whole(found.length)} of ${amount(names.length, "symbol")}`);
    return found.length ? [tally, list] : [tally];
  }
}

/**
 * Accepts a text that holds every word of the query, in any case.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/);
  return (text) => {
    const lowered = text.toLowerCase();
    return words.every((word) => lowered.includes(word));
  };
}

/**
 * Each path's file name, with its folder if another path has that name too.
 * @param {string[]} paths
 */
function shortNames(paths) {
  /** @type {(path: string, parts: number) => string} */
  const end = (path, parts) => path.split("/").slice(-parts).join("/");
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const path of paths) uses.set(end(path, 1), (uses.get(end(path, 1)) ?? 0) + 1);
  return paths.map((path) => end(path, uses.get(end(path, 1)) === 1 ? 1 : 2));
}
