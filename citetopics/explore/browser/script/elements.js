"use strict";
// The page's contents, and its building blocks.
// Every string from the corpus enters the page as a text node or an attribute, never as markup.

const fit = JSON.parse(document.getElementById("contents").textContent);
const docs = fit.documents;
const everyTopic = fit.topics.map((_, k) => k);
const everyDocument = docs.ids.map((_, d) => d);
const outsideWorks = new Set(docs.outside);
const isOutside = (d) => outsideWorks.has(d);
const isOwn = (d) => !isOutside(d);
const ownDocuments = everyDocument.filter(isOwn);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (value) => Math.round(value).toLocaleString("en");
const approximate = (value) => (value < 10 ? String(Number(value.toFixed(1))) : whole(value));
const percent = (value) => `${Number((100 * value).toPrecision(2))}%`;
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const address = (page, argument) => `#/${page}/${encodeURIComponent(argument)}`;

const heading = (...children) => html("h1", { tabindex: -1 }, children);
const note = (text) => text && html("p", { class: "note" }, text);
const section = (title, ...children) => html("section", {}, html("h2", {}, title), children);
const columns = (...children) => html("div", { class: "columns" }, children);
const missing = (what) => [heading("Not found"), note(`This page has no ${what}.`)];
const item = (label, value, attributes = {}) =>
  html("li", attributes, html("span", {}, label), value && html("span", { class: "value" }, value));
const list = (items) => (items.length ? html("ol", { class: "plain" }, items) : note("None."));

/** Rows of [thing, value], each on a bar as long as its share of the largest value. */
function bars(rows, label, format = percent) {
  const largest = Math.max(...rows.map(([, value]) => value)) || 1;
  const bar = ([thing, value]) => item(label(thing), format(value), { style: `--share: ${(100 * value) / largest}%` });
  return html("ol", { class: "bars" }, rows.map(bar));
}

/** How far each long list of this page is unrolled, by name. The history keeps it. */
let unrolled = {};

function longList(name, things, toItem, first = 100, step = first) {
  if (!things.length) return note("None.");
  const shown = html("ol", { class: "plain" });
  const more = html("button", { class: "more", click: () => extend(step).querySelector("a").focus() }, "Show more");
  function extend(number) {
    const added = things.slice(shown.children.length, shown.children.length + number).map(toItem);
    for (const element of added) shown.append(element);
    unrolled[name] = shown.children.length;
    more.hidden = unrolled[name] >= things.length;
    return added[0];
  }
  extend(unrolled[name] || first);
  return [shown, more];
}

/** Which view was last chosen, by the name of the choice. It holds from page to page. */
const chosen = {};

/** A button for each of the `views`, which are pairs of a label and a function that draws it. */
function choices(name, views) {
  const shown = html("div", {});
  const buttons = views.map(([label]) => html("button", { click: () => choose((chosen[name] = label)) }, label));
  function choose(label) {
    const place = Math.max(0, views.findIndex(([other]) => other === label));
    buttons.forEach((button, n) => button.setAttribute("aria-pressed", n === place));
    shown.replaceChildren(html("div", {}, views[place][1]()));
  }
  choose(chosen[name]);
  return [views.length > 1 && html("div", { class: "choices" }, buttons), shown];
}

function download(name, text) {
  html("a", { href: URL.createObjectURL(new Blob([text], { type: "application/octet-stream" })), download: name }).click();
}
