"use strict";

// A figure that was not measured in full sorts last in both directions, so that unknown never looks low.
function compare(a, b, sign) {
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

function unfold(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

// A second click on the same link changes no hash.
for (const link of document.querySelectorAll('a[href^="#cell-"]')) {
  link.addEventListener("click", () => unfold(link.getAttribute("href")));
}
addEventListener("hashchange", () => unfold(location.hash));
unfold(location.hash);
