// The live page. The server renders and escapes all markup; this file places it, and sends what a person does.

/**
 * @typedef {{attempt: number, path: string, is_old: boolean, line: number, quote: string}} Anchor
 * @typedef {{at: Anchor | null, text: string}} Remark
 * @typedef {{title: string, top: string, list: string, task: number | null, parts: string[],
 *   buttons: string, comments: Remark[] | null, prompt: string}} View
 */

const POLL_MS = 1000;

/** @param {string} selector @param {ParentNode} within */
const find = (selector, within = document) => /** @type {HTMLElement | null} */ (within.querySelector(selector));
/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
/** @param {string} selector */
const fixture = (selector) => /** @type {HTMLElement} */ (find(selector));

const [main, article, reply, notice] = ["main", "article", "#reply", "#notice"].map(fixture);
const message = /** @type {HTMLTextAreaElement} */ (fixture("#reply textarea"));
const [question, keys] = /** @type {HTMLDialogElement[]} */ (["#confirm", "#keys"].map(fixture));

/** @type {View | undefined} */
let view;
let version = "";
let hasEnded = false;

// Getting in. The secret stays in memory, since a browser writes its storage and history to files.

let secret = "";
const otherTabs = new BroadcastChannel("secret");
otherTabs.addEventListener("message", ({ data }) => {
  if (data) secret ||= data;
  else if (secret) otherTabs.postMessage(secret);
});

/** @param {string} path @param {string} shown @param {string} body */
const post = (path, shown, body, keepalive = false) =>
  fetch(path, { method: "POST", headers: { Authorization: `Bearer ${shown}` }, body, keepalive }).catch(() => null);

async function enter() {
  // A browser may load a link before anyone has chosen it.
  if (Reflect.get(document, "prerendering")) await new Promise((go) => document.addEventListener("prerenderingchange", go));
  const inLink = /^#ticket=(\w+)$/.exec(location.hash)?.[1];
  const ticket = inLink ?? sessionStorage.ticket;
  sessionStorage.clear();
  if (inLink) history.replaceState(null, "", "/");
  otherTabs.postMessage("");
  // The ticket of a reload may reach the server after this page does.
  for (let tries = 0; tries < 20; tries += 1) {
    const answer = ticket ? await post("/enter", ticket, "") : null;
    if (answer?.ok) secret = await answer.json();
    if (secret) return;
    await new Promise((go) => setTimeout(go, 100));
  }
}

function leave() {
  if (hasEnded || !secret) return;
  sessionStorage.ticket = crypto.randomUUID();
  post("/leave", secret, sessionStorage.ticket, true);
  for (const request of unsaved.values()) post("/api", secret, JSON.stringify(request), true);
}

// Talking to the server

/** @param {string} text */
function tell(text) {
  notice.textContent = text;
  notice.hidden = !text;
}

/** @param {object} request @returns {Promise<any>} */
async function call(request) {
  // Whoever has the port after alp must not get to fill the page.
  if (hasEnded) throw new Error(notice.textContent ?? "");
  const answer = await post("/api", secret, JSON.stringify(request));
  hasEnded = !answer || answer.status === 403;
  const body = await answer?.json();
  if (answer?.ok) return body;
  const problem = answer ? [body.message, body.hint].filter(Boolean).join(": ") : "alp review has ended. Start it again to go on; saved comments are kept.";
  tell(problem);
  throw new Error(problem);
}

// A failed call has been told already.
const ignore = () => {};

// Showing a view

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/** Keeps the focus, and what is unfolded. @param {Element} element @param {string} markup */
function fill(element, markup) {
  if (shown.get(element) === markup) return;
  const focusable = () => all("a, button, summary", element);
  const active = document.activeElement;
  const name = (/** @type {Element} */ it) => it.getAttribute("href") ?? it.textContent;
  const focused = active && element.contains(active) ? name(active) : null;
  const unfolded = all("details:not(.file)", element).map((details) => details.hasAttribute("open"));
  shown.set(element, markup);
  element.innerHTML = markup;
  all("details", element).forEach((details, index) => unfolded[index] && details.setAttribute("open", ""));
  if (focused) focusable().find((it) => name(it) === focused)?.focus({ preventScroll: true });
}

function taskInAddress() {
  const match = /^#task-(\d+)$/.exec(location.hash);
  return match ? Number(match[1]) : null;
}

let lastAsked = 0;

async function refresh() {
  const [asked, editsBefore, wasSaved] = [++lastAsked, edits, unsaved.size === 0];
  const answer = await call({ call: "view", task: taskInAddress(), has: version });
  if (!answer || asked !== lastAsked) return;
  /** @type {View} */
  const next = answer.view;
  const isOther = next.task !== view?.task;
  // What is being typed is newer than what the server knew.
  const isTyping = !isOther && view?.comments && next.comments && (!wasSaved || edits !== editsBefore);
  view = isTyping ? { ...next, comments: view?.comments ?? null } : next;
  version = isTyping ? "" : answer.version;
  if (isOther) {
    watcher.disconnect();
    article.replaceChildren(...next.parts.map(() => document.createElement("div")));
  }
  document.title = next.title;
  fill(fixture("#top"), next.top);
  fill(fixture("#tasks"), next.list);
  fill(fixture("#buttons"), next.buttons);
  next.parts.forEach((part, index) => fill(article.children[index], part));
  for (const diff of all(".diff:empty")) watcher.observe(diff);
  for (const box of all("input.split")) /** @type {HTMLInputElement} */ (box).checked = localStorage.split === "true";
  reply.hidden = !next.buttons;
  message.hidden = !next.comments;
  message.placeholder = next.prompt;
  article.classList.toggle("takes-comments", Boolean(next.comments));
  if (isOther) {
    main.scrollTop = 0;
    main.focus();
    find("#tasks [aria-current]")?.scrollIntoView({ block: "nearest" });
  }
  showComments();
}

// A diff is fetched, and a part of it coloured, when it comes near the view.
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      load(/** @type {HTMLElement} */ (target)).catch(ignore);
    }
  },
  { root: main, rootMargin: "2500px" },
);

/** @param {Element} element @param {string} name */
const around = (element, name) => element.closest(`[data-${name}]`)?.getAttribute(`data-${name}`) ?? "";

/** @param {HTMLElement} element */
async function load(element) {
  const isPart = element.matches(".part");
  if (!isPart && element.ariaBusy) return;
  const part = isPart ? [Number(around(element, "file")), Number(element.dataset.plain)] : null;
  element.ariaBusy = "true";
  const markup = await call({ call: "diff", task: view?.task, attempt: Number(around(element, "attempt")), part });
  element.ariaBusy = "false";
  if (isPart) {
    const coloured = document.createElement("div");
    coloured.innerHTML = markup;
    const lines = all(".line > code", coloured);
    all(".line > code", element).forEach((code, index) => code.replaceWith(lines[index]));
  } else {
    element.innerHTML = markup;
    for (const plain of all("[data-plain]", element)) watcher.observe(plain);
    showComments();
  }
}

// Comments. Each is saved as it is typed.

/** @type {Map<string, object>} */
const unsaved = new Map();
let edits = 0;
let saving = Promise.resolve();

/** @param {Anchor | null} at */
const keyOf = (at) => (at ? JSON.stringify([at.attempt, at.path, at.is_old, at.line]) : "");

/** @param {Anchor | null} at @param {string} text */
function save(at, text) {
  if (!view?.comments) return;
  const key = `${view.task} ${keyOf(at)}`;
  const others = view.comments.filter((comment) => keyOf(comment.at) !== keyOf(at));
  view.comments = text.trim() ? [...others, { at, text }] : others;
  edits += 1;
  unsaved.set(key, { call: "comment", task: view.task, comment: { at, text } });
  saving = saving.then(async () => {
    const request = unsaved.get(key);
    if (!request) return;
    await call(request).then(() => unsaved.get(key) === request && unsaved.delete(key), ignore);
  });
  showCount();
}

function showCount() {
  const button = /** @type {HTMLButtonElement | null} */ (find("[data-action=send-back]"));
  const count = view?.comments?.length ?? 0;
  if (!button) return;
  button.disabled = count === 0;
  button.textContent = count > 1 ? `Send ${count} comments` : "Send back";
}

/** @param {Anchor} at */
function lineAt(at) {
  const line = at.is_old ? `.removed[data-old="${at.line}"]` : `.new[data-new="${at.line}"]`;
  return find(`.tab:has(:checked) + [data-attempt="${at.attempt}"] [data-path="${CSS.escape(at.path)}"] ${line}`);
}

/** A comment whose line is not in view stands above the diff, so that none is sent unseen. @param {Anchor} at */
function editorAt(at) {
  const line = lineAt(at);
  const known = all("textarea.comment").find((editor) => editor.dataset.key === keyOf(at));
  if (known && (line ? known.parentElement === line : known.closest(".stray"))) return /** @type {HTMLTextAreaElement} */ (known);
  if (known) removeEditor(known);
  const editor = Object.assign(document.createElement("textarea"), { className: "comment", placeholder: "What should change here?" });
  editor.dataset.key = keyOf(at);
  editor.ariaLabel = `Comment on ${at.path}:${at.line}`;
  editor.addEventListener("input", () => save(at, editor.value));
  // Later, so that the page does not move under a click.
  editor.addEventListener("blur", () => setTimeout(showComments, 200));
  if (line) {
    line.append(editor);
  } else {
    const stray = Object.assign(document.createElement("label"), { className: "stray remark busy" });
    stray.append(`${at.path}:${at.line}, in attempt ${at.attempt}`, editor);
    find(".changes")?.append(stray);
  }
  return editor;
}

/** @param {HTMLElement} editor */
const removeEditor = (editor) => (editor.closest(".stray") ?? editor).remove();

function showComments() {
  const comments = view?.comments ?? [];
  const keep = new Set(comments.map((comment) => keyOf(comment.at)));
  for (const editor of all("textarea.comment")) {
    const isOpen = view?.comments && editor === document.activeElement;
    if (!isOpen && !keep.has(editor.dataset.key ?? "")) removeEditor(editor);
  }
  const whole = comments.find((comment) => !comment.at) ?? { at: null, text: "" };
  for (const { at, text } of [whole, ...comments.filter((comment) => comment.at)]) {
    const editor = at ? editorAt(at) : message;
    if (editor.value.trim() !== text.trim()) editor.value = text;
  }
  showCount();
}

/** @param {HTMLElement} line */
function comment(line) {
  if (!view?.comments) return;
  const isOld = line.matches(".removed");
  const place = {
    attempt: Number(around(line, "attempt")),
    path: around(line, "path"),
    is_old: isOld,
    line: Number(isOld ? line.dataset.old : line.dataset.new),
    quote: [...(find("code", line)?.textContent ?? "")].slice(0, 200).join(""),
  };
  editorAt(place).focus();
}

// Buttons

/** Gives the reason, or null if the person says no. @param {HTMLElement} button @returns {Promise<string | null>} */
function confirmed(button) {
  const { action, ask } = button.dataset;
  if (!ask) return Promise.resolve("");
  const reason = /** @type {HTMLInputElement} */ (fixture("#confirm input"));
  Object.assign(reason, { value: "", hidden: action !== "accept" && action !== "reject", required: action === "reject" });
  reason.placeholder = reason.required ? "Why?" : "Why? (optional)";
  fixture("#confirm h2").textContent = `${button.textContent}?`;
  fixture("#confirm p").textContent = ask;
  fixture("#confirm .primary").textContent = button.textContent;
  question.returnValue = "";
  question.showModal();
  return new Promise((resolve) => {
    question.addEventListener("close", () => resolve(question.returnValue ? reason.value : null), { once: true });
  });
}

/** @param {HTMLElement} button */
async function act(button) {
  const { action, task, seen } = button.dataset;
  const reason = await confirmed(button);
  if (reason === null) return;
  await saving;
  // The notice says why one is not saved.
  if (action === "send-back" && unsaved.size > 0) return;
  await call({ call: "act", action, task: task ? Number(task) : null, seen, reason });
  tell("");
  main.focus();
  if (!task) location.hash = "overview";
  await refresh();
}

/** @param {HTMLElement} button */
async function markRead(button) {
  const isRead = button.dataset.read === "true";
  const rows = all("#tasks .row");
  const here = rows.findIndex((row) => row.ariaCurrent);
  await call({ call: "read", task: view?.task, seen: isRead ? button.dataset.seen : null });
  const unread = [...rows.slice(here + 1), ...rows.slice(1, here)].find((row) => !row.matches(".read"));
  if (isRead && rows.length > 0) (unread ?? rows[0]).click();
  else await refresh();
}

document.addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches(".line")) comment(target);
  else if (target.matches("[data-action]")) act(target).catch(ignore);
  else if (target.matches("[data-read]")) markRead(target).catch(ignore);
  else if (target.matches("[data-keys]")) keys.showModal();
  else if (target === notice && !hasEnded) tell("");
});

document.addEventListener("change", (event) => {
  const target = /** @type {HTMLInputElement} */ (event.target);
  if (target.matches(".split")) localStorage.split = target.checked;
  if (target.matches(".tab input")) showComments();
});

message.addEventListener("input", () => save(null, message.value));

// Keys

/** @param {number} by */
function stepTask(by) {
  const rows = all("#tasks .row");
  const here = Math.max(0, rows.findIndex((row) => row.getAttribute("href") === location.hash));
  rows[here + by]?.click();
}

/** @param {string} selector @param {number} by */
function stepLine(selector, by) {
  const lines = all(`.tab:has(:checked) + .diff .file[open] ${selector}`);
  const here = document.activeElement?.closest(".line");
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const isBeyond = (/** @type {Element} */ line) => !here || here.compareDocumentPosition(line) & side;
  const line = by > 0 ? lines.find(isBeyond) : lines.findLast(isBeyond);
  if (line) focusLine(line);
}

/** @param {HTMLElement} line */
function focusLine(line) {
  line.tabIndex = -1;
  line.focus();
}

/** @param {string} selector */
const press = (selector) => () => find(selector)?.click();
const CHANGE = ".block > :first-child:not(.same)";
const LINE = ".line:not(.old.same)";

/** @type {Record<string, (line: HTMLElement | null) => unknown>} */
const KEYS = {
  j: () => stepTask(1),
  k: () => stepTask(-1),
  o: press(".home"),
  n: () => stepLine(CHANGE, 1),
  p: () => stepLine(CHANGE, -1),
  ArrowDown: () => stepLine(LINE, 1),
  ArrowUp: () => stepLine(LINE, -1),
  c: (line) => (line ? comment(line) : message.focus()),
  r: () => message.focus(),
  e: press("[data-read]"),
  a: press("[data-action=accept]"),
  x: press("[data-action=reject]"),
  t: press("[data-action=retry]"),
  m: press("[data-action=merge]"),
  s: press("input.split"),
  "?": () => keys.showModal(),
};

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const line = /** @type {HTMLElement | null} */ (target.closest(".line"));
  if (question.open || keys.open || event.isComposing) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    find("[data-action=send-back]")?.click();
  } else if (event.key === "Escape") {
    if (line && line !== target) focusLine(line);
    else main.focus();
  } else if (target.matches("textarea") || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (Object.hasOwn(KEYS, event.key) && (line || !event.key.startsWith("Arrow"))) {
    KEYS[event.key](line);
  } else {
    return;
  }
  event.preventDefault();
});

// Start

addEventListener("hashchange", () => (location.hash.startsWith("#ticket=") ? location.reload() : saving.then(refresh).catch(ignore)));
addEventListener("pagehide", leave);

async function poll() {
  if (!document.hidden || !view) await refresh().catch(ignore);
  if (!hasEnded) setTimeout(poll, POLL_MS);
}

await enter();
await poll();

export {};
