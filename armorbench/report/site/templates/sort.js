for (const header of document.querySelectorAll(".sortable thead th")) {
  header.querySelector("button").addEventListener("click", () => {
    const body = header.closest("table").tBodies[0];
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[header.cellIndex].textContent.trim();
    const number = (row) => parseFloat(text(row).replace("≤", ""));
    // Cells with no number go last, whichever way the numbers run.
    const order = (a, b) =>
      isNaN(number(a)) - isNaN(number(b)) || direction * (number(a) - number(b) || text(a).localeCompare(text(b)));
    body.append(...[...body.rows].sort(order));
    for (const other of header.parentElement.children) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  });
}
