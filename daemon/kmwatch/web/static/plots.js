// Shows the reading under a pointer, a finger or the arrow keys, and zooms to a stretch that is dragged over.

import { go } from "./live.js";

const LEAST_DRAG_PX = 12;
const SNAP_PX = 5;
const FLAGS = { 2: "not evaluated", 3: "suspect", 4: "failed" };

const [tip, dot, stretch] = ["tip", "dot", "stretch"].map((className) =>
  document.body.appendChild(Object.assign(document.createElement("div"), { className, hidden: true })),
);
tip.role = "status";
const parsed = new WeakMap();
let drag = null;
let shown = null;

const plotOf = (event) => event.target.closest?.("[data-points]");
const share = (value, [start, end]) => Math.min(Math.max((value - start) / (end - start), 0), 1);
const iso = (micros) => new Date(micros / 1000).toISOString().slice(0, 19);
const figure = (value, digits = 7) => String(Number(value.toPrecision(digits))).replace("-", "−");

function pointsOf(plot) {
  if (!parsed.has(plot)) {
    const points = JSON.parse(plot.dataset.points);
    points.across = (points.along ? points.value : points.time).map((each) => share(each, points.x));
    points.down = (points.along ? points.depth : points.value).map((each) => share(each, points.y));
    parsed.set(plot, points);
  }
  return parsed.get(plot);
}

// Along time, height only decides between readings that are all but under the pointer, so that a spike can be picked.
function nearest(plot, event) {
  const { across, down, along } = pointsOf(plot);
  const box = plot.getBoundingClientRect();
  const distances = across.map((_, row) => {
    const dx = Math.abs(box.left + across[row] * box.width - event.clientX);
    const dy = Math.abs(box.top + down[row] * box.height - event.clientY);
    return along || dx <= SNAP_PX ? Math.hypot(dx, dy) : dx * box.height;
  });
  return distances.indexOf(Math.min(...distances));
}

function describe(plot, row) {
  const { time, value, flag, low, high, depth, along } = pointsOf(plot);
  return [
    `${figure(value[row])} ${plot.dataset.unit}`.trim() + (flag[row] in FLAGS ? `, ${FLAGS[flag[row]]}` : ""),
    along && `at ${along} ${figure(depth[row])}`,
    `${iso(time[row]).replace("T", " ").replace(/:00$/, "")} UTC`,
    low?.[row] != null && high[row] != null && `Expected ${figure(low[row], 4)} to ${figure(high[row], 4)}`,
  ];
}

function marksAt(plot, x) {
  const under = [...plot.querySelectorAll(".box")].filter((mark) => {
    const { left, right } = mark.getBoundingClientRect();
    return x >= left - SNAP_PX && x <= right + SNAP_PX;
  });
  return under.slice(0, 4).map((mark) => mark.textContent);
}

function put(element, left, top, size = {}) {
  element.hidden = false;
  Object.assign(element.style, { left: `${left + scrollX}px`, top: `${top + scrollY}px`, ...size });
}

function show(plot, row, pointerX) {
  const { across, down, time } = pointsOf(plot);
  const box = plot.getBoundingClientRect();
  const x = box.left + across[row] * box.width;
  const lines = [...describe(plot, row), ...marksAt(plot, pointerX ?? x)].filter(Boolean);
  shown = { name: plot.dataset.name, time: time[row], row };
  tip.replaceChildren(...lines.map((textContent) => Object.assign(document.createElement("p"), { textContent })));
  put(dot, x, box.top + down[row] * box.height);
  put(tip, 0, 0);
  const { width, height } = tip.getBoundingClientRect();
  const left = Math.max(Math.min(x - width / 2, document.documentElement.clientWidth - width - 4), 4);
  put(tip, left, box.top - height > 60 ? box.top - height - 4 : box.bottom + 22);
}

function hide() {
  tip.hidden = dot.hidden = true;
  shown = null;
}

function endDrag() {
  drag = null;
  stretch.hidden = true;
}

function zoom({ box, axis: [start, end], from }, to) {
  const address = new URL(location.href);
  const times = [from, to].map((x) => start + share(x, [box.left, box.right]) * (end - start));
  // Whole minutes make an address that can be read, unless the stretch is too short for them.
  const step = Math.abs(times[1] - times[0]) > 3.6e9 ? 6e7 : 1e6;
  address.searchParams.delete("span");
  address.searchParams.set("from", `${iso(Math.floor(Math.min(...times) / step) * step)}Z`);
  address.searchParams.set("to", `${iso(Math.ceil(Math.max(...times) / step) * step)}Z`);
  hide();
  go(address);
}

document.addEventListener("pointerdown", (event) => {
  const plot = plotOf(event);
  if (!plot || event.button) return hide();
  show(plot, nearest(plot, event), event.clientX);
  const { x: axis, along } = pointsOf(plot);
  if (!along) drag = { box: plot.getBoundingClientRect(), axis, from: event.clientX };
});

document.addEventListener("pointermove", (event) => {
  const plot = plotOf(event);
  if (plot) show(plot, nearest(plot, event), event.clientX);
  else if (event.pointerType === "mouse") hide();
  if (!drag) return;
  const { box, from } = drag;
  const width = Math.abs(Math.min(Math.max(event.clientX, box.left), box.right) - from);
  put(stretch, event.clientX < from ? from - width : from, box.top, { width: `${width}px`, height: `${box.height}px` });
  stretch.hidden = width < LEAST_DRAG_PX;
});

document.addEventListener("pointerup", (event) => {
  if (drag && !stretch.hidden) zoom(drag, event.clientX);
  endDrag();
});

document.addEventListener("pointercancel", () => {
  endDrag();
  hide();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") endDrag();
  if (event.key === "Escape" || event.key === "Tab") return hide();
  const plot = plotOf(event);
  const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (!plot || !step || event.altKey) return;
  event.preventDefault();
  const last = pointsOf(plot).time.length - 1;
  const row = shown?.name === plot.dataset.name ? shown.row : last + 1;
  show(plot, Math.min(Math.max(row + step * (event.shiftKey ? 20 : 1), 0), last));
});

// A refresh may have moved the reading that is being shown, or the plot itself.
document.addEventListener("refreshed", () => {
  const plot = shown && document.querySelector(`[data-points][data-name="${CSS.escape(shown.name)}"]`);
  const times = plot ? pointsOf(plot).time : [];
  const row = plot && times[shown.row] === shown.time ? shown.row : times.indexOf(shown?.time);
  if (row >= 0) show(plot, row);
  else hide();
});
