// Keeps the parts marked data-live up to date, and says so whenever they are not.
// Without this script the pages still work, and need reloading.

const INTERVAL_MS = 5000;
const LONGEST_INTERVAL_MS = 30000;
const LATE_MS = 4000;
const PATIENCE_MS = 60000;
// A large fleet is asked less often, so that an open page takes a small share of the daemon's time.
const REST_FOR_EACH_MS_OF_WORK = 40;
const BEING_FILLED_IN = ":is(input, textarea):focus, textarea:not(:placeholder-shown), details[open] form";

const pause = document.getElementById("pause");
const notice = document.getElementById("stale");
const search = document.getElementById("search");
let paused = false;
let trouble = "";
let heldSince = ""; // when a part that holds selected text was last up to date
let due = Date.now() + INTERVAL_MS;
let lastWork = 0;
let request = null;
let timer;

/** Shows another view of this page, such as another period, and keeps the reader's place. */
export function go(address) {
  history.pushState(null, "", address);
  show();
}

async function show() {
  getSelection().removeAllRanges();
  document.body.ariaBusy = "true";
  await refresh();
}

function schedule(delay, action = tick) {
  clearTimeout(timer);
  timer = setTimeout(action, delay);
}

function tick() {
  if (!paused && !request) refresh();
}

async function refresh() {
  request?.abort();
  const mine = (request = new AbortController());
  const started = Date.now();
  const { page, failure = "" } = await load(AbortSignal.any([mine.signal, AbortSignal.timeout(PATIENCE_MS)]));
  if (mine !== request) return;
  request = null;
  trouble = failure;
  document.body.ariaBusy = null;
  if (page) adopt(page);
  // One slow answer is a stall. Only two in a row mean that the page is costly.
  const work = page ? Date.now() - started : 0;
  const rest = Math.max(INTERVAL_MS, Math.min(work, lastWork) * REST_FOR_EACH_MS_OF_WORK);
  const interval = document.hidden ? LONGEST_INTERVAL_MS : Math.min(rest, LONGEST_INTERVAL_MS);
  lastWork = work;
  due = Date.now() + interval;
  schedule(interval);
  warn();
}

async function load(signal) {
  try {
    const response = await fetch(location.href, { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (page.getElementById("updated")) return { page };
    // A proxy may answer in the daemon's place, with an error or a page to log in.
    const other = response.status >= 502 ? "kmwatch is not answering." : "Something other than this page came back.";
    return { failure: page.getElementById("refusal")?.textContent ?? other };
  } catch {
    return { failure: "kmwatch is not answering." };
  }
}

function adopt(page) {
  const before = heldSince || updated();
  const selection = getSelection();
  heldSince = "";
  document.title = page.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || part.isEqualNode(fresh) || part.querySelector(BEING_FILLED_IN)) continue;
    if (!selection.isCollapsed && selection.containsNode(part, true)) heldSince = before;
    else replace(part, fresh);
  }
  document.dispatchEvent(new Event("refreshed"));
}

// The reader keeps their place: the same link has the focus, and a wide table stays scrolled.
function replace(part, fresh) {
  const identity = (stop) => stop.href ?? stop.value ?? stop.dataset.name ?? stop.textContent;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = part.querySelector(".scroll")?.scrollLeft;
  part.replaceChildren(...fresh.childNodes);
  if (scrolled) part.querySelector(".scroll")?.scrollTo(scrolled, 0);
  if (!focused) return;
  const stops = [...part.querySelectorAll("a, button, summary, [tabindex]")];
  const same = stops.find((stop) => identity(stop) === identity(focused));
  (same ?? stops.find((stop) => stop.textContent === focused.textContent))?.focus({ preventScroll: true });
}

function updated() {
  return document.getElementById("updated").textContent;
}

function warn() {
  const why = trouble || (paused ? "Paused." : Date.now() > due + LATE_MS ? "kmwatch is slow to answer." : "");
  const held = heldSince && `The part with selected text is as it was at ${heldSince}.`;
  const text = why ? `${why} This page is as it was at ${updated()}.` : held;
  if (notice.textContent !== text) notice.textContent = text;
  notice.hidden = !text;
  notice.classList.toggle("calm", !trouble && (paused || !why));
}

pause.hidden = false;
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  due = Date.now();
  tick();
  warn();
});
document.addEventListener("visibilitychange", () => {
  tick();
  warn();
});
document.addEventListener("selectionchange", () => heldSince && getSelection().isCollapsed && tick());
addEventListener("popstate", show);

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-views] a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});

document.addEventListener("submit", (event) => {
  const dates = event.target.closest("#dates details");
  if (!dates) return;
  event.preventDefault();
  const address = new URL(location.href);
  address.searchParams.delete("span");
  for (const { name, value } of dates.querySelectorAll("label input")) address.searchParams.set(name, value);
  dates.open = false;
  dates.querySelector("summary").focus();
  go(address);
});

// A small form that drops down closes like a menu.
for (const type of ["click", "keydown"]) {
  document.addEventListener(type, (event) => {
    const open = document.querySelector(".drop[open]");
    if (open && (type === "click" ? !open.contains(event.target) : event.key === "Escape")) open.open = false;
  });
}

search?.addEventListener("input", () => {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(search))}`);
  schedule(200, refresh);
});
document.addEventListener("keydown", (event) => {
  if (search && event.key === "/" && event.target !== search.q && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.q.focus();
  }
});

schedule(INTERVAL_MS);
setInterval(warn, 1000);
