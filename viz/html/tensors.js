// The table of tensors, to search and sort.

const tensorPanel = document.getElementById("tensors");
const search = tensorPanel.querySelector("input");
const columns = [
  { title: "name", key: (tensor) => tensor.name },
  { title: "type", key: (tensor) => tensor.type },
  { title: "role", key: (tensor) => tensor.role },
  { title: "size", key: (tensor) => rank(tensor.bytes), isFigure: true },
  { title: "first step", key: (tensor) => tensor.first, isFigure: true },
  { title: "last step", key: (tensor) => tensor.last, isFigure: true },
  ...(data.sources.length > 1 ? [{ title: "source", key: (tensor) => tensor.source }] : []),
];
let sorted = [];
let matching = [];
let rowsShown = PAGE_ROWS;

function tensorRow(tensor) {
  const stepCell = (step) => element("td", "r", step < 0 ? "" : countText(step));
  const isLive = tensor.first >= 0 && tensor.first <= chosenStep && chosenStep <= tensor.last;
  const row = element(
    "tr",
    isLive ? "live" : "",
    element("td", "n", tensor.name),
    element("td", "l", tensor.type),
    element("td", "l", tensor.role),
    sizeCell(tensor.bytes, tensor.isBound),
    stepCell(tensor.first),
    stepCell(tensor.last),
    element("td", "source", tensor.source),
  );
  if (tensor.step >= 0) row.dataset.step = tensor.step;
  return row;
}

function showTensors() {
  const rows = matching.slice(0, rowsShown).map(tensorRow);
  tensorPanel.querySelector("tbody").replaceChildren(...rows);
  tensorPanel.querySelector(".count").textContent =
    `${countText(matching.length)} of ${countText(tensors.length)}`;
  tensorPanel.querySelector(".more").hidden = rows.length === matching.length;
}

function filterTensors() {
  const words = search.value.toLowerCase().split(" ").filter(Boolean);
  matching = sorted.filter((tensor) => {
    tensor.text ??= `${tensor.name} ${tensor.type} ${tensor.role} ${tensor.source}`.toLowerCase();
    return words.every((word) => tensor.text.includes(word));
  });
  rowsShown = PAGE_ROWS;
  showTensors();
}

// Figures sort downwards first and words upwards; a second click turns either round.
function sortTensors(column) {
  const before = column.heading.getAttribute("aria-sort");
  const descends = before ? before === "ascending" : Boolean(column.isFigure);
  for (const { heading } of columns) heading.removeAttribute("aria-sort");
  column.heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0) * (descends ? -1 : 1);
  sorted = [...tensors].sort((a, b) => compare(column.key(a), column.key(b)));
  filterTensors();
}

function setUpTensors() {
  tensorPanel.hidden = false;
  for (const column of columns) {
    const button = element("button", "", column.title);
    button.onclick = () => sortTensors(column);
    column.heading = element("th", column.isFigure ? "r" : "l", button);
    tensorPanel.querySelector("thead tr").append(column.heading);
  }
  search.oninput = filterTensors;
  tensorPanel.querySelector(".more").onclick = () => {
    rowsShown += 5 * PAGE_ROWS;
    showTensors();
  };
  sortTensors(columns.find((column) => column.title === "size"));
}

