// The JSON of `thindb report --json`, as far as the page reads it.

interface Cost {
  backends: number;
  seconds: number | null;
  unmeasured: number;
  instructions: number;
}

interface HotSpot {
  name: string;
  module: string;
  cost: Cost;
}

interface Module {
  name: string;
  source: string;
  own: Cost;
  edit: Cost;
  sources: number[];
  counts: number[];
}

interface NearMiss {
  name: string;
  module: number;
  instructions: number;
  threshold: number;
  refusals: number;
}

interface PastLink {
  time: number;
  objects: number;
  handed_over: string | null;
  rebuilt: { module: string; reasons: string[] }[];
}

interface Conflict {
  name: string;
  difference: string;
  further_differences: string[];
  definitions: { module: string; file: string; line: number; variant: number; bytes: number }[];
}

interface LinkReport {
  link: string;
  totals: { modules: number; imports: number; mean_fan_out: number };
  hot_spots: { modules: HotSpot[]; functions: HotSpot[]; whole_link: Cost; notes: string[] };
  modules: Module[];
  near_misses: NearMiss[];
  excesses: number[];
  history: PastLink[];
  odr: { conflicts: Conflict[]; checked: number; unchecked: unknown[] };
}

interface SymbolColumns {
  names: string[];
  linker_names: string[];
  modules: number[];
  instructions: number[];
  importers: number[][];
  dead: number[];
}

/** A string always becomes a text node. */
type Content = Node | string;

interface Column<Row> {
  title: string;
  cell: (row: Row) => Content;
  isNumber?: boolean;
}

/** `importer` imports `count` definitions from `source`. */
interface Edge {
  importer: number;
  source: number;
  count: number;
}
