// The chosen step, and what is live at it. This is the last script, and starts the others.

const stepPanel = document.getElementById("step");
const slider = stepPanel.querySelector("input");
let chosenStep = -1;

// Of the tensors that share a buffer: the largest made so far, and of those the latest. But one
// that the model takes or returns goes by that name.
function heldAt(buffer, step) {
  const isBetter = (a, b) => a.step <= step && a.step > b.step && a.bytes >= b.bytes;
  const [first] = buffer.held;
  const held = buffer.held.reduce((best, next) => (isBetter(next, best) ? next : best), first);
  const output = buffer.held.find((t) => t.role === "output" && t.step <= step);
  return output?.bytes >= held?.bytes ? output : first?.role === "input" ? first : held;
}

function bar(share) {
  const fill = element("span", "");
  fill.style.width = `${100 * Math.max(0, Math.min(share, 1))}%`;
  return element("span", "bar", fill);
}

// Three or more tensors that are alike make one row, as fp_live_at has it.
function liveGroups(live, step) {
  const alike = new Map();
  for (const buffer of live) {
    const tensor = heldAt(buffer, step);
    const stem = tensor?.name.replace(/[._]?(\d.*)?$/, "");
    const key = tensor ? `${tensor.type} ${tensor.role} ${steps[tensor.step]?.op} ${stem}` : buffer;
    if (!alike.has(key)) alike.set(key, []);
    alike.get(key).push({ buffer, tensor, stem, count: 1, bytes: buffer.bytes });
  }
  const groups = [...alike.values()].flatMap((all) => {
    const bytes = all.reduce((sum, each) => sum + each.bytes, 0);
    return all.length < 3 ? all : { ...all[0], count: all.length, bytes: Math.max(bytes, -1) };
  });
  return groups.sort((a, b) => rank(b.bytes) - rank(a.bytes));
}

function liveRow({ buffer, tensor, stem, count, bytes }, step) {
  const isWorkspace = buffer.first === buffer.last && steps[step].workspace > 0;
  const [name, detail] = tensor
    ? [count > 1 ? `${countText(count)} \u00d7 ${stem}*` : tensor.name, tensor.type]
    : isWorkspace
      ? ["workspace", steps[step].cause]
      : buffer.last + 1 < steps.length
        ? ["temporary", "that the runtime makes"]
        : ["kept by libraries or earlier calls", ""];
  const text = element("td", "n", name, element("small", "", detail));
  const source = tensor ? tensor.source : isWorkspace ? steps[step].source : "";
  text.append(Object.assign(element("small", "source", source), { title: source }));
  const size = sizeCell(bytes, tensor?.isBound);
  size.append(bar(bytes / steps[step].bytes));
  const row = element("tr", "", size, text);
  if (tensor?.step >= 0) row.dataset.step = tensor.step;
  return row;
}

function describeStep(step, live) {
  const { name, op, workspace, source, isIncomplete, old } = steps[step];
  const where = `step ${countText(step)}`;
  stepPanel.querySelector("h2").textContent =
    step === peakStep ? `Live at the peak, ${where}` : `Live at ${where}`;
  stepPanel.querySelector(".node").textContent = `${name} (${op})`;
  stepPanel.querySelector("p.source").textContent = source;
  stepPanel.querySelector(".total").textContent =
    `activations ${isIncomplete ? "at least " : ""}${sizeText(steps[step].live)}` +
    (workspace > 0 ? ` + workspace ${sizeText(workspace)}` : "") +
    (old >= 0 ? `; before, ${sizeText(old)} in all` : "");
  const rows = live.slice(0, PAGE_ROWS).map((group) => liveRow(group, step));
  if (live.length > rows.length) {
    const rest = element("td", "quiet", `and ${countText(live.length - rows.length)} more`);
    rows.push(element("tr", "", element("td", ""), rest));
  }
  stepPanel.querySelector("tbody").replaceChildren(...rows);
}

function chooseStep(step) {
  chosenStep = step;
  slider.value = step;
  const live = buffers.filter((buffer) => buffer.first <= step && step <= buffer.last);
  describeStep(step, liveGroups(live, step));
  markPlots();
  const larger = live.filter((buffer) => rank(buffer.bytes) >= steps[step].bytes / 100);
  markBoxes(steps[step], larger.map((buffer) => steps[heldAt(buffer, step)?.step]).filter(Boolean));
  showTensors();
}

function setUpSteps() {
  stepPanel.hidden = false;
  slider.max = steps.length - 1;
  slider.oninput = () => chooseStep(slider.valueAsNumber);
  stepPanel.querySelector("[name=peak]").onclick = () => chooseStep(peakStep);
  stepPanel.querySelector("[name=reveal]").onclick = () =>
    openDownTo(steps[chosenStep]).scrollIntoView({ block: "center" });
  document.addEventListener("click", (event) => {
    const target = event.target.closest("[data-step]");
    if (!target) return;
    event.preventDefault(); // a module's figure does not open or close it
    chooseStep(Number(target.dataset.step));
  });
  setUpModules();
  setUpPlots();
  chooseStep(focusStep);
}

setUpTensors();
if (steps.length > 0) setUpSteps();
