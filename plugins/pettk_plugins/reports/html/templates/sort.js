"use strict";
const collator = new Intl.Collator("en", { numeric: true });

// A figure that was not measured sorts last in both directions, so that unknown never looks low.
function compare(a, b, sign) {
  if (!("sort" in a.dataset)) return sign * collator.compare(a.textContent.trim(), b.textContent.trim());
  const [x, y] = [a.dataset.sort, b.dataset.sort];
  return x === "" || y === "" ? (x === "") - (y === "") : sign * (Number(x) - Number(y));
}

for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const body = table.tBodies[0];
      body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column], sign)));
    });
  });
}

for (const link of document.querySelectorAll('a[href^="#cell-"]')) {
  link.addEventListener("click", () => {
    document.querySelector(link.getAttribute("href")).open = true;
  });
}
