// Sorting, and picking rows. The pages are whole without it.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const dataRows = (within) => all("tbody tr:not(.group)", within);

// Rows move only within their group, since groups are not ranked against each other.
function sortBy(header) {
  const isDescending = header.ariaSort ? header.ariaSort === "ascending" : header.dataset.best === "highest";
  const sign = isDescending ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = isDescending ? "descending" : "ascending";
  const compare = (...rows) => {
    const [a, b] = rows.map((row) => row.cells[header.cellIndex]);
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x && y) return sign * (x - y);
    if (x || y) return x ? -1 : 1; // what has no number goes last, either way
    return sign * a.textContent.localeCompare(b.textContent);
  };
  for (const body of header.closest("table").tBodies) body.append(...dataRows(body).sort(compare));
}

const picker = document.getElementById("picker");
const boxes = all("#picker input");
const picked = () => boxes.filter((box) => box.checked).map((box) => box.value);
const tell = (figure) => figure.contentWindow?.postMessage(picked(), "*");

// With nothing picked, everything shows.
function show() {
  const keys = picked();
  for (const each of all("[data-key]")) each.hidden = keys.length > 0 && !keys.includes(each.dataset.key);
  for (const body of all("tbody")) body.hidden = dataRows(body).every((row) => row.hidden);
  for (const note of all(".empty")) note.hidden = dataRows(note.parentNode).some((row) => !row.hidden);
  all("object").forEach(tell);
}

function pick(isPicked) {
  for (const box of boxes) box.checked = isPicked(box);
  const address = new URL(location);
  address.search = new URLSearchParams(picked().map((key) => ["show", key]));
  history.replaceState(null, "", address);
  show();
}

function followAddress() {
  const keys = new URLSearchParams(location.search).getAll("show");
  for (const box of boxes) box.checked = keys.includes(box.value);
  show();
  document.getElementById(location.hash.slice(1))?.closest("details")?.setAttribute("open", "");
}

for (const header of all("thead th")) header.onclick = () => sortBy(header);
for (const figure of all("object")) figure.onload = () => tell(figure);
for (const box of boxes) box.onchange = () => pick((each) => each.checked);
for (const button of all("#picker button")) button.onclick = () => pick((box) => box.dataset.kind === button.value);
if (picker) picker.hidden = false;
for (const event of ["pageshow", "popstate", "hashchange"]) addEventListener(event, followAddress);
followAddress();
