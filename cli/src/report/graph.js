// The modules on a ring, with their imports as chords. A canvas and a cap on chords keep it quick at any size.
/* exported Graph */
/* global amount, whole */

const MOST_CHORDS = 2500;
const MOST_LABEL_LETTERS = 20;
/** In the units of the drawing, which is 1,000 wide. */
const [CENTRE, RADIUS, LABEL_GAP] = [500, 320, 21];

class Graph {
  /** @type {number | undefined} */
  selected;
  /** @type {number[]} */
  labelled = [];

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Module[]} modules
   * @param {string[]} labels
   * @param {number[]} weights From zero to one.
   */
  constructor(canvas, modules, labels, weights) {
    this.canvas = canvas;
    this.labels = labels;
    this.weights = weights;
    this.ring = [...modules.keys()].sort((a, b) => (modules[a].source < modules[b].source ? -1 : 1));
    this.angles = new Float64Array(modules.length);
    this.ring.forEach((module, place) => (this.angles[module] = (2 * Math.PI * place) / modules.length));
    /** @type {Edge[]} The heaviest first. */
    this.edges = modules
      .flatMap(({ sources, counts }, importer) =>
        sources.map((source, at) => ({ importer, source, count: counts[at] })),
      )
      .sort((a, b) => b.count - a.count);
  }

  get caption() {
    const all = amount(this.edges.length, "pair");
    if (this.selected !== undefined) return "Blue: what it imports from. Orange: what imports from it.";
    if (this.edges.length > MOST_CHORDS)
      return `The ${whole(MOST_CHORDS)} heaviest of ${all} of importer and source.`;
    return `${all} of importer and source.`;
  }

  /**
   * The module whose dot or label is under the pointer.
   * @param {MouseEvent} event
   */
  moduleAt({ offsetX, offsetY }) {
    const [x, y] = [offsetX, offsetY].map(
      (offset) => (2 * CENTRE * offset) / this.canvas.clientWidth - CENTRE,
    );
    if (Math.hypot(x, y) < 0.85 * RADIUS) return undefined;
    const angle = (Math.atan2(y, x) + 2 * Math.PI) % (2 * Math.PI);
    const labelled = this.labelled.find(
      (module) => this.distance(this.angles[module], angle) < LABEL_GAP / 2,
    );
    if (labelled !== undefined && Math.hypot(x, y) > RADIUS + 10) return labelled;
    return this.ring[Math.round((angle / (2 * Math.PI)) * this.ring.length) % this.ring.length];
  }

  draw() {
    const { canvas, selected } = this;
    canvas.width = canvas.height = canvas.clientWidth * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const style = getComputedStyle(canvas);
    const [ink, faint, inward, outward] = ["ink", "faint", "accent", "outward"].map((name) =>
      style.getPropertyValue(`--${name}`),
    );
    pen.scale(canvas.width / (2 * CENTRE), canvas.width / (2 * CENTRE));
    pen.translate(CENTRE, CENTRE);

    const own = this.edges.filter((edge) => edge.importer === selected || edge.source === selected);
    const chords = (selected === undefined ? this.edges : own).slice(0, MOST_CHORDS);
    for (const { importer, source, count } of chords) {
      const share = Math.sqrt(count / chords[0].count);
      pen.strokeStyle = source === selected ? outward : inward;
      pen.globalAlpha =
        Math.min(0.8, 6 / Math.sqrt(chords.length), 200 / chords.length) * (0.4 + 0.6 * share);
      pen.lineWidth = 0.8 + 3 * share;
      const [from, to] = [this.point(source), this.point(importer)];
      pen.beginPath();
      pen.moveTo(...from);
      pen.quadraticCurveTo((from[0] + to[0]) / 6, (from[1] + to[1]) / 6, ...to);
      pen.stroke();
    }

    pen.globalAlpha = 1;
    const largest = this.ring.length > 1000 ? 5 : 9;
    for (const module of this.ring) {
      pen.fillStyle = module === selected ? outward : faint;
      pen.beginPath();
      pen.arc(
        ...this.point(module),
        module === selected ? 9 : 1 + largest * this.weights[module],
        0,
        2 * Math.PI,
      );
      pen.fill();
    }
    const byWeight = () => [...this.ring].sort((a, b) => this.weights[b] - this.weights[a]);
    const neighbours = own.map(({ importer, source }) => (importer === selected ? source : importer));
    pen.fillStyle = ink;
    this.label(pen, selected === undefined ? byWeight() : [selected, ...neighbours]);
  }

  /**
   * Labels as many as fit.
   * @param {CanvasRenderingContext2D} pen
   * @param {number[]} modules The most important first.
   */
  label(pen, modules) {
    this.labelled = [];
    pen.textBaseline = "middle";
    for (const module of modules) {
      const angle = this.angles[module];
      if (this.labelled.some((other) => this.distance(this.angles[other], angle) < LABEL_GAP)) continue;
      this.labelled.push(module);
      const [name, side] = [this.labels[module].replace(/.*\//s, ""), Math.cos(angle) < 0 ? -1 : 1];
      pen.save();
      pen.rotate(side < 0 ? angle + Math.PI : angle);
      pen.font = `${module === this.selected ? "bold " : ""}17px system-ui, sans-serif`;
      pen.textAlign = side < 0 ? "right" : "left";
      const text = name.length > MOST_LABEL_LETTERS ? `${name.slice(0, MOST_LABEL_LETTERS - 1)}…` : name;
      pen.fillText(text, side * (RADIUS + 14), 0, CENTRE - RADIUS - 16);
      pen.restore();
    }
  }

  /**
   * @param {number} module
   * @returns {[number, number]}
   */
  point(module) {
    return [RADIUS * Math.cos(this.angles[module]), RADIUS * Math.sin(this.angles[module])];
  }

  /**
   * Along the ring.
   * @param {number} first
   * @param {number} second
   */
  distance(first, second) {
    const apart = Math.abs(first - second);
    return RADIUS * Math.min(apart, 2 * Math.PI - apart);
  }
}
