// Figures are drawn as they come into view, so a report opens at once however many it holds.
const visibilityObserver = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach(({ target }) => target.draw()),
  { rootMargin: "600px" },
);

customElements.define(
  "vega-figure",
  class extends HTMLElement {
    connectedCallback() {
      visibilityObserver.observe(this);
    }

    disconnectedCallback() {
      visibilityObserver.unobserve(this);
      this.embedded?.finalize();
    }

    async draw() {
      const source = this.querySelector(":scope > script");
      if (!source) return;
      source.remove();
      visibilityObserver.unobserve(this);
      this.embedded = await vegaEmbed(this, JSON.parse(source.textContent), {
        mode: "vega-lite",
        renderer: "svg",
        scaleFactor: { png: 3 },
        downloadFileName: this.getAttribute("name").replace(/[^\p{L}\p{N}+]+/gu, "-"),
        actions: { export: true, source: false, compiled: false, editor: false },
      });
    }
  },
);

addEventListener("beforeprint", () =>
  document.querySelectorAll("details[open] vega-figure").forEach((figure) => figure.draw()),
);

// The listeners below sit on the document, so they also serve sections that are added later.
function delegateEvent(type, selector, handler) {
  document.addEventListener(type, ({ target }) => {
    const element = target.closest?.(selector);
    if (element) handler(element);
  });
}

function revealSection(section) {
  for (let part = section; part; part = part.parentElement.closest("details")) {
    part.open = true;
    part.hidden = false;
  }
  section.scrollIntoView();
}

const revealSectionAt = (index) => revealSection(document.querySelectorAll("body > .section")[index]);
delegateEvent("click", ".report nav button", (button) => revealSectionAt(button.dataset.section));
delegateEvent("change", ".report nav select", (menu) => menu.value && revealSectionAt(menu.value));

delegateEvent("input", ".finder input", (box) => {
  const words = box.value.toLowerCase().split(/\s+/);
  const filtersRows = box.dataset.find === "rows";
  const items = [...box.parentElement.parentElement.querySelectorAll(filtersRows ? "tbody tr" : ":scope > .section")];
  for (const item of items) {
    const parts = filtersRows ? [...item.cells] : [item.firstElementChild];
    const text = parts.map((part) => part.textContent).join(" ").toLowerCase();
    item.hidden = !words.every((word) => text.includes(word));
  }
  const matchCount = items.filter((item) => !item.hidden).length;
  box.nextElementSibling.value = box.value ? `${matchCount} of ${items.length}` : `${items.length} in all`;
});

// A cell sorts by the number that it starts with, if any. Empty cells come last either way.
const compareNames = new Intl.Collator("en", { numeric: true }).compare;
delegateEvent("click", ".section th", (heading) => {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, value: parseFloat(text.replaceAll(",", "").replace("∞", "Infinity")) };
  });
  keyed.sort((a, b) => !a.text - !b.text || sign * (a.value - b.value || compareNames(a.text, b.text)));
  for (const { row } of keyed) body.append(row);
});

// A row's first cell leads to the section of the same name.
function findSectionByName(cell) {
  const titles = [...document.querySelectorAll(".section .section > summary > h2")];
  return titles.find((title) => title.textContent === cell.textContent)?.closest("details");
}
delegateEvent("mouseover", ".section td:first-child", (cell) => cell.classList.toggle("link", !!findSectionByName(cell)));
delegateEvent("click", ".section td.link", (cell) => revealSection(findSectionByName(cell)));
