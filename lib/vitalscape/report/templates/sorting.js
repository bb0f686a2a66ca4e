// Sort a table by the column whose heading is pressed. In JupyterLab this runs once for each notebook.
window.vitalscapeSort ??= (event) => {
  const heading = event.target.closest?.(".vs-table th");
  if (!heading) return;
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");

  const numeric = heading.classList.contains("vs-number");
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) =>
    parseFloat(text(row).replace(/[<>,]/g, "").replace("−", "-")) - (text(row)[0] === "<" ? 1e-9 : 0);
  const missing = (row) => (numeric ? isNaN(number(row)) : ["–", ""].includes(text(row)));
  const compare = (a, b) =>
    (numeric && number(a) - number(b)) || text(a).localeCompare(text(b), "en", { numeric: true });
  const body = heading.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((a, b) => missing(a) - missing(b) || direction * compare(a, b)));
};
document.addEventListener("click", window.vitalscapeSort);
