for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  const words = new Intl.Collator(undefined, { numeric: true });
  for (const heading of table.tHead.rows[0].cells) {
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const numeric = heading.classList.contains("number");
      const keyed = [...body.rows].map((row) => {
        const cell = row.cells[heading.cellIndex];
        return [numeric ? Number(cell.dataset.value ?? -Number.MAX_VALUE) : cell.textContent.trim(), row];
      });
      keyed.sort(([a], [b]) => sign * (numeric ? a - b : words.compare(a, b)));
      body.append(...keyed.map(([, row]) => row));
    });
  }
}
for (const field of document.querySelectorAll("input[type=search]")) {
  field.addEventListener("input", () => {
    const wanted = field.value.toLowerCase();
    for (const row of field.nextElementSibling.querySelector("tbody").rows) {
      row.hidden = !row.textContent.toLowerCase().includes(wanted);
    }
  });
}
