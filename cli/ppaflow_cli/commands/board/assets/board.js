// Filters, copy buttons, times and live updates. The pages can be read without it.
"use strict";

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => root.querySelectorAll(selector);
const form = $("#filter");
const unfolded = new Set();

// Times

const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];
const calendar = new Intl.DateTimeFormat(undefined, {
  weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23",
  timeZoneName: "short",
});

function distance(date) {
  const seconds = (date - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= (size > 60 ? 2 * size : size)) ?? [];
  if (!unit) return seconds > 0 ? "in under a minute" : "just now";
  const amount = `${Math.round(Math.abs(seconds) / size)}\u00a0${unit}`;
  return seconds > 0 ? `in ${amount}` : `${amount} ago`;
}

function showTimes(root) {
  for (const time of $$("time[data-as]", root)) {
    const date = new Date(time.dateTime);
    const text = time.dataset.as === "age" ? distance(date) : `${calendar.format(date)} (${distance(date)})`;
    if (time.textContent !== text && !getSelection().containsNode(time, true)) time.textContent = text;
  }
}

// Filters. They are kept in the address, so that a link shows the same.

function applyFilter(root) {
  if (!form) return;
  const words = form.q.value.toLowerCase().split(/\s+/).filter(Boolean);
  const show = form.show.value;
  const isFiltering = words.length > 0 || show !== "";
  for (const item of $$("[data-words]", root)) {
    const text = words.length ? `${item.dataset.words} ${item.textContent}`.toLowerCase() : "";
    const isShown = (!show || item.dataset.is.includes(show)) && words.every((word) => text.includes(word));
    item.toggleAttribute("hidden", !isShown);
  }
  for (const group of $$("[data-group]", root)) {
    group.toggleAttribute("hidden", isFiltering && !$("[data-words]:not([hidden])", group));
  }
  for (const button of $$("button.more", root)) {
    const list = button.previousElementSibling;
    const isOpen = unfolded.has(list.id);
    list.classList.toggle("folded", !isOpen && !words.length);
    button.toggleAttribute("hidden", words.length > 0);
    button.setAttribute("aria-expanded", isOpen);
    button.textContent = isOpen ? "Show fewer" : button.dataset.label;
  }
  $("#no-match", root).toggleAttribute("hidden", !isFiltering || !!$("[data-words]:not([hidden])", root));
}

function filterChanged() {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${location.pathname}${query.size ? "?" : ""}${query}`);
  applyFilter(document);
  say($("#no-match").hidden ? "" : "Nothing matches.");
}

// Live updates. A page is changed in place, so that focus, scroll and selection stay where they are.

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.tagName === "DETAILS") fresh.toggleAttribute("open", old.open);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const had = byKey(old), wanted = byKey(fresh);
  for (const [key, node] of had) if (!wanted.has(key)) node.remove();
  let next = old.firstChild;
  for (const [key, node] of wanted) {
    const kept = had.get(key);
    if (kept) patch(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

// A child is known by its id, its data-key, or else its place among those of its kind.
function byKey(parent) {
  const children = new Map(), counts = new Map();
  for (const node of parent.childNodes) {
    const kind = `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    children.set(`${kind} ${counts.get(kind)}`, node);
  }
  return children;
}

let shownTag = null;
let answeredAt = new Date();

async function refresh() {
  const response = await fetch(location.pathname, { cache: "no-cache", signal: AbortSignal.timeout(15000) });
  if (!response.ok && response.status !== 404) throw new Error(response.statusText);
  const tag = response.headers.get("ETag") ?? response.headers.get("Last-Modified");
  if (tag && tag === shownTag) return response.body?.cancel();
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  showTimes(fresh);
  applyFilter(fresh);
  for (const id of ["#pulse", "#fault", "main"]) patch($(id), $(id, fresh));
  document.title = fresh.title;
  shownTag = tag;
}

function showAnswering(isAnswering) {
  if (isAnswering) answeredAt = new Date();
  else $("#gone time").dateTime = answeredAt.toISOString();
  $("#gone").hidden = isAnswering;
  document.body.classList.toggle("gone", !isAnswering);
  if (!isAnswering) showTimes($("#gone"));
}

async function follow(pause) {
  for (let spent = 0; ; ) {
    await new Promise((resume) => {
      setTimeout(resume, document.hidden ? 30000 : Math.max(pause, 4 * Math.min(spent, 2000)));
      document.onvisibilitychange = resume;
    });
    const began = performance.now();
    showAnswering(await refresh().then(() => true, () => false));
    spent = performance.now() - began;
  }
}

// Buttons and keys

function say(text) {
  $("#said").textContent = text;
}

async function copy(button) {
  const code = $("code", button.parentElement);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
    say("Copied.");
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    // Only https and loopback have a clipboard.
    getSelection().selectAllChildren(code);
    say("Selected. Press Control C to copy it.");
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button.copy")) copy(target);
  if (target.matches("button.more")) {
    const { id } = target.previousElementSibling;
    if (!unfolded.delete(id)) unfolded.add(id);
    applyFilter(document);
  }
});

if (form) {
  const query = new URLSearchParams(location.search);
  form.q.value = query.get("q") ?? "";
  form.show.value = query.get("show") ?? "";
  form.addEventListener("input", filterChanged);
  form.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== form.q && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      form.q.focus();
      form.q.select();
    }
  });
}

showTimes(document);
applyFilter(document);
setInterval(showTimes, 20000, document);
if (location.protocol !== "file:") follow(Number(document.body.dataset.pause));
