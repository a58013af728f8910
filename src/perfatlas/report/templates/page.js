"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

function compareCells(a, b) {
  const numeric = "value" in a.dataset && "value" in b.dataset;
  return numeric ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent);
}

// Missing values stay at the bottom in either direction.
function sortBy(header) {
  const ascending = header.getAttribute("aria-sort") !== "ascending";
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const body = header.closest("table").tBodies[0];
  const cells = Array.from(body.rows, (row) => row.cells[header.cellIndex]);
  const missing = (cell) => "missing" in cell.dataset;
  cells.sort((a, b) => missing(a) - missing(b) || (ascending ? 1 : -1) * compareCells(a, b));
  body.append(...cells.map((cell) => cell.parentNode));
}

// Points can coincide, so the tip names all that lie under the pointer.
function showTip(event) {
  const tip = document.getElementById("tip");
  const points = document.elementsFromPoint(event.clientX, event.clientY).filter((e) => e.matches(".point"));
  tip.hidden = points.length === 0;
  if (tip.hidden) return;
  tip.textContent = points.slice(0, 12).map((point) => point.dataset.name).join("\n");
  const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, room))}px`;
  tip.style.top = `${Math.max(4, event.clientY - tip.offsetHeight - 10)}px`;
}

document.addEventListener("click", (event) => {
  const header = event.target.closest("th");
  if (header?.querySelector("button")) sortBy(header);
});
document.addEventListener("pointermove", showTip);
document.addEventListener("pointerdown", showTip);
document.addEventListener("scroll", () => (document.getElementById("tip").hidden = true));
