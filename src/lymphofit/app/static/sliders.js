// The parameters' sliders. While one moves, only the data of the drawn figures are replaced.

import { coalesceCalls } from "./app.js";

const getValueInput = (row) => row.querySelector("[name=value]");

document.addEventListener("input", ({ target }) => {
  const row = target.closest(".parameter");
  if (!row || !target.matches("[type=range], [name=value]")) return;
  if (target.type === "range") {
    const [low, high] = row.dataset.span.split(" ").map(Number);
    const position = target.valueAsNumber;
    const value = low > 0 ? low * (high / low) ** position : low + (high - low) * position;
    getValueInput(row).value = Number(value.toPrecision(3));
    getValueInput(row).isDirty = true;
  }
  document.querySelector("#tab-try:not(.active)")?.click();
  updateFigures();
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".parameter [type=range]")) return;
  getValueInput(target.closest(".parameter")).dispatchEvent(new Event("change", { bubbles: true }));
});

const updateFigures = coalesceCalls(async () => {
  const fragment = document.querySelector("#live[aria-busy=false]");
  const figures = [...(fragment?.querySelectorAll("vega-figure") ?? [])];
  if (!figures.length || !fragment.offsetParent) return;
  const rows = [...document.querySelectorAll(".parameter")];
  const entries = rows.map((row) => [row.dataset.name, getValueInput(row).valueAsNumber]);
  const values = Object.fromEntries(entries);
  const query = `${new URLSearchParams({ values: JSON.stringify(values) })}`;
  if (figures[0].query === query || !Object.values(values).every(Number.isFinite)) return;

  const response = await fetch(`${fragment.closest("[data-curves]").dataset.curves}&${query}`);
  const content = await response.text();
  figures[0].query = query;
  fragment.querySelector(".error").textContent = response.ok ? "" : content;
  if (!response.ok) return;
  const data = JSON.parse(content);
  for (const [index, figure] of figures.entries()) {
    figure.draw(); // no effect if it was already drawn on scrolling into view
    while (figure.isConnected && !figure.embedded) await new Promise(requestAnimationFrame);
    const [view, { cells, rows }] = [figure.embedded?.view, data[index]];
    await (cells ? view?.signal("cells", cells) : view?.data("live", rows))?.runAsync();
  }
  dispatchEvent(new Event("figures-updated"));
});

addEventListener("rendered", updateFigures);
