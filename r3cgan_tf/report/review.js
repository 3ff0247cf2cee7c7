"use strict";
const facts = JSON.parse(document.getElementById("facts").textContent);
const { items, stray } = facts;
const KEYS = "1234567890";

// Names only ever go into text nodes.
function element(kind, properties, ...children) {
  const made = Object.assign(document.createElement(kind), properties);
  made.append(...children);
  return made;
}

// An entry for each image, so that two open pages never undo each other's work.
const keyOf = (item) => `${facts.store}/${item.mark}/${item.file}`;
let isStored = true;
let isSaved = true;

function stored(action) {
  try {
    return action(localStorage);
  } catch {
    isStored = false;
    return null;
  }
}

const answers = items.map((item) => stored((store) => store.getItem(keyOf(item))));
const classes = [...facts.classes];
let current = Math.max(0, answers.indexOf(null));

function addClass(name) {
  if (name !== null && name !== stray && !classes.includes(name)) classes.push(name);
}

function select(index) {
  cards[current]?.classList.remove("current");
  current = Math.min(Math.max(index, 0), items.length - 1);
  cards[current]?.classList.add("current");
  cards[current]?.scrollIntoView({ block: "nearest" });
}

function answer(index, name) {
  if (!items[index]) return;
  const key = keyOf(items[index]);
  answers[index] = name;
  isSaved = false;
  stored((store) => (name === null ? store.removeItem(key) : store.setItem(key, name)));
  addClass(name);
  search.value = "";
  showCard(index);
  showTools();
  select(index + (name !== null));
}

function choice(text, act, ...before) {
  const onclick = (event) => {
    event.stopPropagation();
    event.currentTarget.blur(); // or Enter would press it again
    act();
  };
  return element("button", { type: "button", onclick }, ...before, text);
}

function card(item, index) {
  const sure = item.confidence ? ` (${Math.round(100 * item.confidence)}%)` : "";
  const offers = [];
  if (item.had) offers.push(choice(`Keep ${item.had}`, () => answer(index, item.had)));
  if (item.suggested) {
    offers.push(choice(`${item.suggested}${sure}?`, () => answer(index, item.suggested)));
  }
  return element(
    "div",
    { className: "card", onclick: () => select(index) },
    element("img", { src: item.image, alt: item.file, loading: "lazy" }),
    element("small", {}, item.file),
    element("output", {}),
    ...offers,
  );
}

function showCard(index) {
  cards[index].classList.toggle("done", answers[index] !== null);
  cards[index].querySelector("output").textContent = answers[index] ?? "";
}

// Names that differ only in case, width or a last dot would be refused by `train`.
const plain = (name) => name.normalize("NFKC").toLowerCase().replace(/\.+$/, "");
const typed = () => search.value.normalize("NFC").trim().replace(/\s+/g, " ");
const matches = () => classes.filter((name) => plain(name).includes(plain(typed())));
const named = () => classes.find((name) => plain(name) === plain(typed()));
const isReserved = (name) => new RegExp(facts.reserved, "i").test(name);

function showTools() {
  const buttons = matches().map((name) => {
    const key = KEYS[classes.indexOf(name)];
    return choice(name, () => answer(current, name), key ? element("kbd", {}, key) : "");
  });
  if (typed() && !named() && !isReserved(typed())) {
    buttons.push(choice(`New class: ${typed()}`, () => answer(current, typed())));
  }
  const none = choice(stray, () => answer(current, stray), element("kbd", {}, "X"));
  palette.replaceChildren(...buttons, none);
  const done = answers.filter((name) => name !== null).length;
  const risk = isStored ? "" : ". This browser keeps nothing, so save before you leave";
  progress.textContent = ` ${done} of ${items.length} done${risk}`;
}

function cell(text) {
  const inert = /^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text; // or a spreadsheet would run it
  return `"${inert.replaceAll('"', '""')}"`;
}

function save() {
  const labels = new Map(facts.earlier);
  items.forEach((item, index) => answers[index] !== null && labels.set(item.file, answers[index]));
  const lines = ["file,label", ...[...labels].map((row) => row.map(cell).join(","))];
  const table = new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(table), download: facts.saved }).click();
  isSaved = true;
}

function onSearchKey(event) {
  event.stopPropagation();
  if (event.key === "Escape") search.blur();
  if (event.key !== "Enter" || event.isComposing || !typed()) return;
  const name = named() ?? typed();
  if (!classes.includes(name) && isReserved(name)) return;
  answer(current, name);
  search.blur();
}

function onKey(event) {
  const pressesButton = event.key === "Enter" && event.target instanceof HTMLButtonElement;
  if (event.ctrlKey || event.metaKey || event.altKey || pressesButton || !items.length) return;
  const columns = getComputedStyle(cards[current].parentNode).gridTemplateColumns.split(" ").length;
  const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
  const name = { Enter: items[current].suggested, x: stray, X: stray }[event.key];
  const byNumber = classes[KEYS.indexOf(event.key)];
  if (event.key in moves) select(current + moves[event.key]);
  else if (name || byNumber) answer(current, name || byNumber);
  else if (event.key === "Delete" || event.key === "Backspace") answer(current, null);
  else if (event.key === "/") search.focus();
  else return;
  event.preventDefault();
}

const cards = items.map(card);
const palette = element("div", { id: "classes" });
const progress = element("span", { id: "progress", role: "status" });
const search = element("input", {
  id: "name",
  placeholder: "Find or name a class",
  ariaLabel: "Find or name a class",
  oninput: showTools,
  onkeydown: onSearchKey,
});

for (const [title, doubted] of [["To label", false], ["Labels that may be wrong", true]]) {
  const own = cards.filter((_, index) => "had" in items[index] === doubted);
  const parts = [element("h2", {}, title), element("div", { className: "grid" }, ...own)];
  if (own.length) document.getElementById("cards").append(...parts);
}
const saveButton = Object.assign(choice("Save the table", save), { id: "save" });
document.getElementById("tools").append(palette, search, saveButton, progress);
answers.forEach(addClass);
cards.forEach((_, index) => showCard(index));
showTools();
cards[current]?.classList.add("current");
if (current) select(current);
document.addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => isStored || isSaved || event.preventDefault());
