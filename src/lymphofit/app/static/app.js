// The server renders the whole page after each action. Morphing keeps focus, scroll and figures.

import { morphHtml } from "./morph.js";

const delegateEvent = (type, selector, handler) =>
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handler(target, event);
  });

// Actions are numbered, and resent until a view acknowledges them, so none is lost.
let pending = [];
let actionCount = 0;

export function sendAction(id, value) {
  pending.push({ number: ++actionCount, id, value });
  document.body.ariaBusy = true;
  Shiny.setInputValue("actions", { pending }, { priority: "event" });
}

class View extends Shiny.OutputBinding {
  find = (scope) => $(scope).find(".view");

  renderValue(view, { html, acknowledged }) {
    pending = pending.filter(({ number }) => number > acknowledged);
    if (pending.length) return; // `html` predates those actions, and would briefly revert them
    morphHtml(view, html);
    document.body.ariaBusy = false;
    dispatchEvent(new Event("rendered"));
  }
}
Shiny.outputBindings.register(new View(), "lymphofit.view");

delegateEvent("click", "button[data-action]", ({ id }) => sendAction(id, null));
// Clicking a link may commit an edit, which the download must include.
delegateEvent("click", "a[download]", (link, event) => {
  if (!pending.length) return link.matches("[data-action]") && sendAction(link.id, null);
  event.preventDefault();
  addEventListener("rendered", () => setTimeout(() => link.click()), { once: true });
});
delegateEvent("input", "input:not([type=checkbox], [type=radio])", (input) => (input.isDirty = true));
delegateEvent("focusout", "input", (input) => (input.isDirty = false));
delegateEvent("change", "input", (input) => (input.isDirty = false));
delegateEvent("change", ":is(input, select)[data-action]", ({ id, type, value, checked }) =>
  sendAction(id, type === "checkbox" ? checked : value),
);

// A cell's edit is sent as a 1×1 block to its table's handler. A paste can give a larger block.
function sendBlock(cell, block) {
  const [top, left] = cell.dataset.cell.split(" ").map(Number);
  sendAction(cell.closest("[data-action]").id, { top, left, block });
}
delegateEvent("change", "[data-cell]", (cell) => sendBlock(cell, [[cell.value]]));
delegateEvent("paste", "[data-cell]", (cell, event) => {
  const text = event.clipboardData.getData("text/plain").replace(/\r?\n$/, "");
  if (!/[\t\n]/.test(text)) return;
  event.preventDefault();
  cell.isDirty = false;
  sendBlock(cell, text.split(/\r?\n/).map((line) => line.split("\t")));
});
delegateEvent("keydown", "input[data-cell]", (cell, event) => {
  const offset = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!offset) return;
  const [row, column] = cell.dataset.cell.split(" ").map(Number);
  const next = cell.closest("table").querySelector(`[data-cell="${row + offset} ${column}"]`);
  next?.focus();
  next?.select();
  if (next) event.preventDefault();
});

// A click in a plot sends its x coordinate, in data units.
delegateEvent("click", "[data-pick] svg.marks", (plot, event) => {
  const { view } = plot.closest("vega-figure").embedded;
  const screenToPlot = plot.querySelector("g").getScreenCTM().inverse();
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(screenToPlot);
  if (x < 0 || x > view.width()) return;
  sendAction(plot.closest("[data-pick]").id, Number(view.scale("x").invert(x).toPrecision(3)));
});

// An element whose `load` method runs when it is connected, and when its `src` changes.
export class RemoteElement extends HTMLElement {
  static observedAttributes = ["src"];

  connectedCallback() {
    this.load();
  }

  attributeChangedCallback() {
    if (this.isConnected) this.load();
  }
}

customElements.define(
  "page-fragment",
  class extends RemoteElement {
    // The old content stays, dimmed, until the response arrives, to avoid a layout shift.
    async load() {
      const url = this.getAttribute("src");
      if (url === this.url) return;
      this.url = url;
      this.ariaBusy = true;
      const response = await fetch(url);
      const content = await response.text();
      if (url !== this.url) return;
      this[response.ok ? "innerHTML" : "textContent"] = content;
      this.ariaBusy = false;
      dispatchEvent(new Event("rendered"));
    }
  },
);

// Return a function that runs `task` serially, merging all calls during a run into one more run.
// A long drag therefore builds no queue, and its final position is always rendered.
export function coalesceCalls(task) {
  let isRunning = false;
  let isRequested = false;
  return async () => {
    isRequested = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isRequested) {
        isRequested = false;
        await task();
      }
    } finally {
      isRunning = false;
    }
  };
}

addEventListener("beforeunload", (event) => {
  if (document.querySelector(".unsaved") && Shiny.shinyapp.isConnected()) event.preventDefault();
});
