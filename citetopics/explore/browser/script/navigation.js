
// From an address to its page. Each entry of the history remembers how its page was left.

const pages = new Map(Object.entries({
  "": overview, topic: topicPage, document: documentPage, documents: documentsPage, outside: outsidePage,
  flow: flowPage, tie: tiePage, search: searchPage, about: aboutPage,
}));
const main = document.querySelector("main");
const searchBox = document.querySelector("form input");
let shownAddress;

function remember(event) {
  if (location.hash !== shownAddress) return; // The next entry has begun, but is not yet drawn.
  const used = event?.target.closest?.("main a") ?? document.activeElement;
  history.replaceState({ scroll: scrollY, unrolled, link: [...main.querySelectorAll("a")].indexOf(used) }, "");
}

/** The focus follows a change of page, but a page that has just opened leaves it at the top. */
function show(change) {
  const [, name = "", ...rest] = (shownAddress = location.hash).split("/");
  const argument = decoded(rest.join("/"));
  const left = history.state ?? {};
  unrolled = { ...left.unrolled };
  readNames();
  main.replaceChildren(...(pages.has(name) ? pages.get(name)(argument) : missing(`part “${name}”`)).flat(Infinity).filter(Boolean));
  searchBox.value = name === "search" ? argument : "";
  document.title = `${main.firstChild.textContent} – ${fit.title}`;
  if (change) (main.querySelectorAll("a")[left.link] ?? main.firstChild).focus({ preventScroll: true });
  scrollTo(0, left.scroll ?? 0);
}

// Browsers limit how often the history may be written, so scrolling is noted once it has stopped.
let scrolling;
addEventListener("scroll", () => { clearTimeout(scrolling); scrolling = setTimeout(remember, 300); });
history.scrollRestoration = "manual";
addEventListener("click", remember);
addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target.tagName !== "INPUT") {
    event.preventDefault();
    searchBox.focus();
  }
});
searchBox.form.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = address("search", searchBox.value);
});
if (docs.ids.length < fit.size + fit.outside)
  document.querySelector("footer").textContent =
    `This page has ${whole(ownDocuments.length)} of the ${whole(fit.size)} documents` +
    (fit.outside ? ` and ${whole(docs.outside.length)} of the ${counted(fit.outside, "outside work")}` : "") +
    ": each topic's leading ones, the most cited, and a random sample. Search, lists and downloads cover only those.";
show();
