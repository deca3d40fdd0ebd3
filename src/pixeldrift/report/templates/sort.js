// Makes each heading of a long table a button that sorts by its column.
for (const table of document.querySelectorAll("table.sorts")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const direction = heading.ariaSort === "ascending" ? -1 : 1;
      const text = (row) => row.cells[column].textContent;
      const value = (row) => Number(text(row).replaceAll(",", "") || -Infinity);
      const order = heading.classList.contains("number")
        ? (one, other) => value(one) - value(other)
        : (one, other) => text(one).localeCompare(text(other), undefined, { numeric: true });
      table.tBodies[0].append(...[...table.tBodies[0].rows].sort((one, other) => direction * order(one, other)));
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = direction > 0 ? "ascending" : "descending";
    });
  });
}
