// A heading sorts the table by its column. Empty cells go last, and ties keep their first order.
const table = document.querySelector(".sortable");
const rows = [...table.tBodies[0].rows];
const headings = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator("en", { numeric: true });
for (const [column, heading] of headings.entries()) {
  const button = Object.assign(document.createElement("button"), { textContent: heading.textContent });
  heading.replaceChildren(button);
  const key = (row) => row.cells[column].dataset.value ?? row.cells[column].textContent.trim();
  button.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = (a, b) => !a - !b || sign * (isNaN(a - b) ? collator.compare(a, b) : a - b);
    table.tBodies[0].append(...rows.toSorted((a, b) => compare(key(a), key(b))));
  });
}
