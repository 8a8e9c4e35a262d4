
// The names that a reader gives to topics. The browser's storage is the truth, since other tabs
// write to it too. If it is refused to a page on disk, names last until the page is closed.

const NAMES_KEY = `citetopics ${fit.key}`;
let ownNames = {};
let hasStorage = true;

const topicName = (k) => String(ownNames[k] || fit.topics[k].label);
const topicTitle = (k) => `${k} · ${topicName(k)}`;
const topicText = (k) => html("span", { "data-topic": k }, topicTitle(k));
const topicLink = (k) => html("a", { href: address("topic", k) }, topicText(k));

function readNames() {
  try {
    if (hasStorage) ownNames = { ...JSON.parse(localStorage.getItem(NAMES_KEY)) };
  } catch { /* What is in memory stands. */ }
}

function showNames() {
  for (const text of document.querySelectorAll("[data-topic]")) text.textContent = topicTitle(text.dataset.topic);
  for (const box of document.querySelectorAll("[data-names]"))
    if (box.value.trim() !== (ownNames[box.dataset.names] || "")) box.value = ownNames[box.dataset.names] || "";
}

/** `names` are by topic. The other topics keep theirs. */
function rename(names) {
  readNames();
  for (const [k, name] of Object.entries(names)) ownNames[k] = name.trim();
  try { localStorage.setItem(NAMES_KEY, JSON.stringify(ownNames)); } catch { hasStorage = false; }
  showNames();
}

const nameBox = (k) => html("input", {
  type: "text", value: ownNames[k] || "", "data-names": k, "aria-label": "Name this topic",
  placeholder: "Name this topic", input: (event) => rename({ [k]: event.target.value }),
});

/** As a file for the commands' --names. */
function downloadNames() {
  const named = everyTopic.filter((k) => ownNames[k] || fit.named.includes(k));
  download("topic-names.json", JSON.stringify(Object.fromEntries(named.map((k) => [k, topicName(k)])), null, 2));
}

/** Take all the names in such a file, or none. Says which. */
function loadNames(text) {
  let names;
  try { names = JSON.parse(text); } catch { /* Refused below. */ }
  const entries = names && typeof names === "object" && !Array.isArray(names) ? Object.entries(names) : null;
  if (!entries?.every(([k, name]) => /^\d+$/.test(k) && typeof name === "string"))
    return 'Nothing was loaded: the file must hold numbers and names, as in {"3": "genetics"}.';
  const unknown = entries.find(([k]) => k >= fit.topics.length);
  if (unknown) return `Nothing was loaded: the file names topic ${unknown[0]}, but topics here run from 0 to ${fit.topics.length - 1}.`;
  rename(Object.fromEntries(entries.map(([k, name]) => [Number(k), name])));
  return `Loaded ${counted(entries.length, "name")}.`;
}

function namesFile() {
  const status = html("output", {});
  const picker = html("input", { type: "file", accept: ".json", hidden: "", change: async () => {
    if (picker.files.length) status.textContent = loadNames(await picker.files[0].text());
    picker.value = ""; // Or the same file could not be chosen again.
  } });
  return html("div", { class: "choices" },
    html("button", { click: downloadNames }, "Download the names"), html("button", { click: () => picker.click() }, "Load names"), picker, status);
}

readNames();
addEventListener("storage", () => { readNames(); showNames(); });
