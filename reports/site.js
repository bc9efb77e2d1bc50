// Sorting and filtering. The pages are whole without it.
const dataRows = (body) => [...body.rows].filter((row) => !row.classList.contains("group"));

// Rows move only within their group, since groups are not ranked against each other.
function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (...rows) => {
    const [a, b] = rows.map((row) => row.cells[header.cellIndex]);
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x && y) return sign * (x - y);
    if (x || y) return x ? -1 : 1; // what has no number goes last, either way
    return sign * a.textContent.localeCompare(b.textContent);
  };
  for (const body of header.closest("table").tBodies) body.append(...dataRows(body).sort(compare));
}

// A row stays if any of the words is in its names or in the title of its group.
function filterBy(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  for (const body of document.querySelectorAll("tbody")) {
    for (const row of dataRows(body)) {
      const named = [body.querySelector(".group"), ...row.querySelectorAll("td:not(.n)")];
      const text = named.map((each) => each?.textContent).join(" ").toLowerCase();
      row.hidden = words.length > 0 && !words.some((word) => text.includes(word));
    }
    body.hidden = dataRows(body).every((row) => row.hidden);
  }
}

function openLinkedRow() {
  document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
}

for (const header of document.querySelectorAll("thead th")) header.onclick = () => sortBy(header);
const filter = document.getElementById("filter");
if (filter) Object.assign(filter, { hidden: false, oninput: () => filterBy(filter.value) });
addEventListener("hashchange", openLinkedRow);
openLinkedRow();
