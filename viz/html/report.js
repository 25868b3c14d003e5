// The HTML report's behaviour: choosing a step, and searching and sorting the tensors.
// report_data.c writes the data. Names reach the page only as text nodes.
"use strict";

const PAGE_ROWS = 100;
const data = JSON.parse(document.getElementById("data").textContent);
const [peakStep, focusStep, letterCount] = data.marks;

// Reading the data

function summed(differences) {
  let sum = 0;
  return differences.map((difference) => (sum += difference));
}

const steps = summed(data.stepNode).map((node, i) => ({
  node,
  name: data.stepName[i] || `node ${node}`,
  op: data.words[data.stepOp[i]],
  live: data.stepLive[i],
  workspace: data.stepWorkspace[i],
  cause: data.words[data.stepCause[i]],
  bytes: Math.max(data.stepLive[i], 0) + Math.max(data.stepWorkspace[i], 0),
}));

const tensors = summed(data.valueStep).map((step, id) => {
  const at = 4 * data.valueKind[id];
  const [type, bytes, isBound, role] = data.kinds.slice(at, at + 4);
  const name = data.valueName[id] || `value ${id}`;
  return { id, name, type, bytes, isBound, role, step, first: -1, last: -1 };
});

function readBuffers() {
  const lasts = summed(data.bufferLast);
  const ids = summed(data.bufferValues);
  let at = 0;
  return summed(data.bufferFirst).map((first, i) => {
    const held = ids.slice(at, (at += data.bufferCount[i])).map((id) => tensors[id]);
    for (const tensor of held) Object.assign(tensor, { first, last: lasts[i] });
    return { first, last: lasts[i], bytes: data.bufferSize[i], held };
  });
}

const buffers = readBuffers();

// Writing figures

// As fp_size_text writes them.
function sizeText(bytes) {
  if (bytes < 0) return "unknown";
  if (bytes < 1024) return `${bytes} B`;
  let prefix = 0;
  let amount = bytes / 1024;
  for (; amount >= 1023.5; prefix++) amount /= 1024;
  const places = Math.round(amount * 100) < 1000 ? 2 : Math.round(amount * 10) < 1000 ? 1 : 0;
  return `${(Math.round(amount * 10 ** places) / 10 ** places).toFixed(places)} ${"KMGTPE"[prefix]}iB`;
}

function countText(count) {
  return count.toLocaleString("en-US");
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function sizeCell(bytes, isBound) {
  const cell = element("td", "r", (isBound ? "\u2264 " : "") + sizeText(bytes));
  if (bytes >= 0) cell.title = `${countText(bytes)} bytes`;
  return cell;
}

// An unknown size may well be the largest.
function rank(bytes) {
  return bytes < 0 ? Number.MAX_VALUE : bytes;
}

// The chosen step

const stepPanel = document.getElementById("step");
const slider = stepPanel.querySelector("input");
const plots = [];
const boxes = [];
let chosenStep = -1;

// Of the tensors that share a buffer: the largest made so far, and of those the latest.
function heldAt(buffer, step) {
  const isBetter = (a, b) => a.step <= step && a.step > b.step && a.bytes >= b.bytes;
  return buffer.held.reduce((best, next) => (isBetter(next, best) ? next : best), buffer.held[0]);
}

function bar(share) {
  const fill = element("span", "");
  fill.style.width = `${100 * Math.max(0, Math.min(share, 1))}%`;
  return element("span", "bar", fill);
}

// At the focus, the largest buffers have the letters that the graph gives them.
function liveRow(buffer, step, place) {
  const tensor = heldAt(buffer, step);
  const isWorkspace = buffer.first === buffer.last && steps[step].workspace > 0;
  const [name, detail] = tensor
    ? [tensor.name, tensor.type]
    : isWorkspace
      ? ["workspace", steps[step].cause]
      : buffer.last + 1 < steps.length
        ? ["temporary", "that the runtime makes"]
        : ["kept by libraries or earlier calls", ""];
  const text = element("td", "n", name, element("small", "", detail));
  if (step === focusStep && place < letterCount) {
    text.prepend(element("span", "key", String.fromCharCode("A".charCodeAt(0) + place)));
  }
  const size = sizeCell(buffer.bytes, tensor?.isBound);
  size.append(bar(buffer.bytes / steps[step].bytes));
  const row = element("tr", "", size, text);
  if (tensor?.step >= 0) row.dataset.step = tensor.step;
  return row;
}

function describeStep(step, live) {
  const { name, op, workspace } = steps[step];
  const where = `step ${countText(step)}`;
  stepPanel.querySelector("h2").textContent =
    step === peakStep ? `Live at the peak, ${where}` : `Live at ${where}`;
  stepPanel.querySelector(".node").textContent = `${name} (${op})`;
  stepPanel.querySelector(".total").textContent =
    `activations ${sizeText(steps[step].live)}` +
    (workspace > 0 ? ` + workspace ${sizeText(workspace)}` : "");
  const rows = live.slice(0, PAGE_ROWS).map((buffer, place) => liveRow(buffer, step, place));
  if (live.length > rows.length) {
    const rest = element("td", "quiet", `and ${countText(live.length - rows.length)} more`);
    rows.push(element("tr", "", element("td", ""), rest));
  }
  stepPanel.querySelector("tbody").replaceChildren(...rows);
}

function markStep(step, live) {
  for (const { frame, cursor, begin, count } of plots) {
    const x = frame.x.baseVal.value + (frame.width.baseVal.value * (step - begin + 0.5)) / count;
    const line = `M${x} ${frame.y.baseVal.value}v${frame.height.baseVal.value}`;
    cursor.setAttribute("d", begin <= step && step < begin + count ? line : "");
  }
  const makers = live
    .filter((buffer) => rank(buffer.bytes) >= steps[step].bytes / 100)
    .map((buffer) => steps[heldAt(buffer, step)?.step]?.node);
  for (const box of boxes) {
    box.group.classList.toggle("current", box.holds(steps[step].node));
    box.group.classList.toggle("feeds", makers.some(box.holds));
  }
}

function chooseStep(step) {
  chosenStep = step;
  slider.value = step;
  const live = buffers.filter((buffer) => buffer.first <= step && step <= buffer.last);
  live.sort((a, b) => rank(b.bytes) - rank(a.bytes));
  describeStep(step, live);
  markStep(step, live);
  showTensors();
}

function worstStep(isCandidate) {
  let worst = -1;
  steps.forEach((step, i) => {
    if (isCandidate(step, i) && (worst < 0 || step.bytes > steps[worst].bytes)) worst = i;
  });
  return worst;
}

// A pixel may stand for many steps. It shows their worst, so a click chooses that one.
function stepUnder({ frame, begin, count }, clientX) {
  const { left, width } = frame.getBoundingClientRect();
  const stepAt = (x) =>
    begin + Math.max(0, Math.min(count - 1, Math.floor(((x - left) / width) * count)));
  if (count <= width) return stepAt(clientX);
  const [first, last] = [stepAt(clientX - 1), stepAt(clientX + 1)];
  return worstStep((_, i) => first <= i && i <= last);
}

function svgElement(tag, className, attributes = {}) {
  const made = document.createElementNS(document.querySelector("svg").namespaceURI, tag);
  for (const [name, value] of Object.entries({ class: className, ...attributes })) {
    made.setAttribute(name, value);
  }
  return made;
}

function setUpPlots() {
  for (const frame of document.querySelectorAll("rect.plot")) {
    const cursor = svgElement("path", "cursor");
    const plot = {
      frame,
      cursor,
      begin: Number(frame.dataset.begin),
      count: Number(frame.dataset.steps),
    };
    frame.after(cursor);
    frame.ownerSVGElement.addEventListener("click", ({ clientX, clientY }) => {
      const { top, bottom } = frame.getBoundingClientRect();
      if (top <= clientY && clientY <= bottom) chooseStep(stepUnder(plot, clientX));
    });
    plots.push(plot);
  }
}

// A box's id ends in its range of nodes.
function setUpBoxes() {
  for (const group of document.querySelectorAll('#graph .node[id*="_box_"]')) {
    const [begin, end] = group.id.split("_").slice(-2).map(Number);
    const holds = (node) => begin <= node && node < end;
    const { x, y, width, height } = group.getBBox();
    const around = { x: x - 3, y: y - 3, width: width + 6, height: height + 6, rx: 4 };
    group.append(svgElement("rect", "halo", around));
    group.onclick = () =>
      chooseStep(holds(steps[peakStep].node) ? peakStep : worstStep((step) => holds(step.node)));
    boxes.push({ group, holds });
  }
}

function setUpSteps() {
  stepPanel.hidden = false;
  slider.max = steps.length - 1;
  slider.oninput = () => chooseStep(slider.valueAsNumber);
  stepPanel.querySelector("button").onclick = () => chooseStep(peakStep);
  document.addEventListener("click", (event) => {
    const row = event.target.closest("tr[data-step]");
    if (row) chooseStep(Number(row.dataset.step));
  });
  setUpPlots();
  setUpBoxes();
  chooseStep(focusStep);
}

// The table of tensors

const tensorPanel = document.getElementById("tensors");
const search = tensorPanel.querySelector("input");
const columns = [
  { title: "name", key: (tensor) => tensor.name },
  { title: "type", key: (tensor) => tensor.type },
  { title: "role", key: (tensor) => tensor.role },
  { title: "size", key: (tensor) => rank(tensor.bytes), isFigure: true },
  { title: "first step", key: (tensor) => tensor.first, isFigure: true },
  { title: "last step", key: (tensor) => tensor.last, isFigure: true },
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
    tensor.text ??= `${tensor.name} ${tensor.type} ${tensor.role}`.toLowerCase();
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

setUpTensors();
if (steps.length > 0) setUpSteps();
