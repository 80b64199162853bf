// The gate editor. Vega draws each plot; the server counts events and replots dependent gates.

import { RemoteElement, coalesceCalls, sendAction } from "./app.js";

const spec = fetch(new URL("gate.vg.json", import.meta.url)).then((response) => response.json());
const EMBED_OPTIONS = { mode: "vega", renderer: "svg", actions: false, hover: false };
const HIT_RADIUS_PIXELS = 7;
const MAX_VERTICES_WITH_SIDE_HANDLES = 16; // with more, side handles would crowd the vertices

const createElement = (name, properties, ...children) => {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
};
const getPlotKey = ({ gate, drawing }) => `${Boolean(drawing)} ${gate}`;

customElements.define(
  "gate-editor",
  class extends RemoteElement {
    errorBox = createElement("div", { className: "error", role: "alert" });
    plots = new Map();
    draggedPlot = null;

    async fetchUpdates(query = "") {
      const response = await fetch(this.getAttribute("src") + query);
      const content = await response.text();
      return response.ok ? { updates: JSON.parse(content) } : { updates: [], error: content };
    }

    load = coalesceCalls(async () => {
      this.ariaBusy = true;
      const { updates, error = "" } = await this.fetchUpdates();
      const keys = updates.map(getPlotKey);
      const plots = new Map(keys.map((key) => [key, this.plots.get(key) ?? new Plot(this)]));
      this.plots.forEach((plot, key) => plots.has(key) || plot.view?.finalize());
      this.plots = plots;
      this.errorBox.textContent = error;
      const nodes = [this.errorBox, ...[...plots.values()].map((plot) => plot.figure)];
      if (nodes.some((node, index) => node !== this.children[index]) || this.children[nodes.length]) {
        this.replaceChildren(...nodes);
      }
      await Promise.all(updates.map((update) => plots.get(getPlotKey(update)).applyUpdate(update)));
      this.ariaBusy = false;
    });

    // Show the counts and the dependent plots for the dragged gate's current vertices.
    previewDrag = coalesceCalls(async () => {
      if (!this.draggedPlot) return;
      const { gate, vertices } = this.draggedPlot.state;
      const query = new URLSearchParams({ gate, vertices: JSON.stringify(vertices) });
      const { updates } = await this.fetchUpdates(`&${query}`);
      if (!this.draggedPlot) return;
      await Promise.all(updates.map((update) => this.plots.get(getPlotKey(update))?.applyUpdate(update)));
      dispatchEvent(new Event("figures-updated"));
    });
  },
);

class Plot {
  title = createElement("h3");
  canvas = createElement("div");
  caption = createElement("figcaption");
  figure = createElement("figure", {}, this.title, this.canvas, this.caption);
  state = { vertices: [] };

  constructor(editor) {
    this.editor = editor;
    this.canvas.addEventListener("pointerdown", (event) => this.handlePointerDown(event));
    this.canvas.addEventListener("dblclick", (event) => this.removeVertex(event));
  }

  async applyUpdate(update) {
    if (this.editor.draggedPlot === this) {
      update = { counts: { ...update.counts, stored: this.state.counts.stored } };
    }
    Object.assign(this.state, update);
    this.renderCaption();
    if (!update.density) return;
    this.embedding ??= spec.then((json) => vegaEmbed(this.canvas, structuredClone(json), EMBED_OPTIONS));
    this.view = (await this.embedding).view;
    const [xAxis, yAxis] = update.axes.map(({ ticks, ...axis }) => ({
      ...axis,
      positions: ticks.map(([position]) => position),
      labels: ticks.map(([, label]) => label),
    }));
    this.view.signal("xAxis", xAxis).signal("yAxis", yAxis).signal("closed", !update.drawing);
    this.view.data("density", [update.density]);
    await this.drawOutline();
  }

  renderCaption() {
    const { gate, parent, drawing, counts, outside, adjusted, vertices } = this.state;
    const createLink = (textContent, action) =>
      createElement("button", { textContent, className: "link", onclick: () => this.sendEdit(action) });
    this.figure.dataset.gate = gate;
    this.figure.className = drawing ? "drawing" : "";
    this.title.replaceChildren(gate, createElement("span", {}, ` in ${parent ?? "all events"}`));
    if (drawing) {
      const help = "Click each corner, and then the first one again. ";
      return this.caption.replaceChildren(help, createLink("Stop drawing", "cancel"));
    }
    const { inside, total, stored } = counts;
    const percentage = total ? ` (${((100 * inside) / total).toFixed(1)}%)` : "";
    const remarks = [
      outside && "outside the outline",
      stored != null && `FlowJo: ${stored.toLocaleString("en")}`,
      adjusted && "adjusted for this file",
    ];
    const links = [
      vertices.length && createLink("Draw again", "redraw"),
      adjusted && createLink("Use the common gate", "reset"),
      createLink("Remove", "remove"),
    ];
    this.caption.replaceChildren(
      createElement("output", {}, inside.toLocaleString("en")),
      [` events${percentage}`, ...remarks.filter(Boolean)].join("; "),
      createElement("div", {}, ...links.filter(Boolean)),
    );
  }

  drawOutline() {
    const vertices = this.state.vertices.map(([x, y]) => ({ x, y }));
    return this.view.data("vertices", vertices).data("handles", this.buildHandles()).runAsync();
  }

  // A handle's `moves` lists, for each axis, the indices of the vertices that it moves.
  // The sides of a range gate stay parallel to the axes.
  buildHandles() {
    const { vertices, rangeCount, drawing } = this.state;
    const findAligned = (index, axis) =>
      [...vertices.keys()].filter((other) => vertices[other][axis] === vertices[index][axis]);
    return vertices.flatMap(([x, y], index) => {
      const [nextX, nextY] = vertices[(index + 1) % vertices.length];
      const midpoint = { x: (x + nextX) / 2, y: (y + nextY) / 2, side: true };
      if (!rangeCount) {
        const vertex = { x, y, index, moves: [[index], [index]] };
        const split = { ...midpoint, insertAfter: index, moves: [[index + 1], [index + 1]] };
        return drawing || vertices.length > MAX_VERTICES_WITH_SIDE_HANDLES ? [vertex] : [split, vertex];
      }
      const [sameX, sameY] = [findAligned(index, 0), findAligned(index, 1)];
      const side = { ...midpoint, moves: x === nextX ? [sameX, []] : [[], sameY] };
      if (rangeCount === 1) return x === nextX ? [{ ...side, side: false }] : [];
      return [side, { x, y, moves: [sameX, sameY] }];
    });
  }

  // The interior moves every vertex, except along a range's unbounded side on the plot's edge.
  buildInteriorHandle() {
    const { vertices, rangeCount, axes } = this.state;
    const canMove = (index, axis) => !rangeCount || !axes[axis].domain.includes(vertices[index][axis]);
    return { moves: [0, 1].map((axis) => [...vertices.keys()].filter((index) => canMove(index, axis))) };
  }

  toPixels({ clientX, clientY }) {
    const screenToPlot = this.canvas.querySelector("svg > g").getScreenCTM().inverse();
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(screenToPlot);
    const clamp = (pixel, max) => Math.min(Math.max(pixel, 0), max);
    return [clamp(x, this.view.width()), clamp(y, this.view.height())];
  }

  toDisplayUnits(event) {
    return this.toPixels(event).map((pixel, axis) => this.view.scale("xy"[axis]).invert(pixel));
  }

  handlePointerDown(event) {
    if (event.button || !this.view) return;
    if (this.state.drawing) return this.addVertex(event);
    const { mark, datum } = event.target.__data__ ?? {};
    const handle = { handle: () => datum, outline: () => this.buildInteriorHandle() }[mark?.name]?.();
    if (!handle) return;
    event.preventDefault();
    const start = this.toDisplayUnits(event);
    const initial = this.state.vertices.map((vertex) => [...vertex]);
    if ("insertAfter" in handle) initial.splice(handle.insertAfter + 1, 0, [handle.x, handle.y]);

    const drag = new AbortController();
    const addListener = (type, handler) => addEventListener(type, handler, { signal: drag.signal });
    addListener("pointermove", (move) => {
      const end = this.toDisplayUnits(move);
      if (!this.editor.draggedPlot && `${end}` === `${start}`) return;
      const shift = (value, axis) => ("x" in handle ? end[axis] : value + end[axis] - start[axis]);
      this.state.vertices = initial.map((vertex, index) =>
        vertex.map((value, axis) => (handle.moves[axis].includes(index) ? shift(value, axis) : value)),
      );
      this.editor.draggedPlot = this;
      this.drawOutline();
      this.editor.previewDrag();
    });
    for (const type of ["pointerup", "pointercancel"]) {
      addListener(type, () => {
        drag.abort();
        if (this.editor.draggedPlot) this.sendEdit("move");
        this.editor.draggedPlot = null;
      });
    }
  }

  // A click on the first or the last vertex closes the polygon.
  addVertex(event) {
    const { vertices } = this.state;
    const [clickX, clickY] = this.toPixels(event);
    const isHit = ([x, y]) =>
      Math.hypot(this.view.scale("x")(x) - clickX, this.view.scale("y")(y) - clickY) < HIT_RADIUS_PIXELS;
    if (vertices.length > 2 && [vertices[0], vertices.at(-1)].some(isHit)) return this.sendEdit("add");
    if (!vertices.some(isHit)) vertices.push(this.toDisplayUnits(event));
    this.drawOutline();
  }

  removeVertex({ target }) {
    const index = target.__data__?.datum?.index;
    if (this.state.drawing || index === undefined || this.state.vertices.length <= 3) return;
    this.state.vertices.splice(index, 1);
    this.sendEdit("move");
  }

  sendEdit(action) {
    sendAction(this.editor.id, { action, gate: this.state.gate, vertices: this.state.vertices });
  }
}
