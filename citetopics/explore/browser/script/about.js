
// What the numbers mean and how far to trust them, for a reader who knows nothing of the method.

const paragraphs = (...texts) => texts.filter(Boolean).map((text) => html("p", {}, text));
const { flow: flows, tie: ties } = fit.graphs;

const meanings = () => paragraphs(
  `A topic model, which is a statistical program, read ${counted(fit.size - fit.wordless, "document")} and sorted their words into ${counted(fit.topics.length, "topic")}: ` +
    "groups of words that tend to turn up together. It counts words and does not understand them. " +
    "A topic goes by its most distinctive words until you name it.",
  "Each document is a mix of topics. “40%” beside a topic means that about 40 of every 100 words counted in it belong to that topic. " +
    (fit.modelsLinks && docs.cites ? "Its citations have a say too, and a large one if its text is short. " : "") +
    (docs.similarByWords ? "Similar documents are those that share its less common words, and its topics." : "Similar documents are those with a similar mix."),
  docs.cites && "“Cited by 3 in this collection” counts only citations from the documents here, so it is lower than a database's count. " +
    (fit.outside ? "An outside work is one that they cite, and that is not itself among them. " : "") +
    (fit.modelsLinks ? "Under “Most cited by this topic”, a citation may belong partly to one topic and partly to another, so some counts are not whole numbers." : ""),
  flows && "One topic cites another when a document mainly about the first cites a document mainly about the second. " +
    "“Chance” is what would happen if the citations that cross from one topic to another were dealt out at random. " +
    "A flow is clear when it reaches the number that it takes. That number is higher where a few documents make or receive most of the citations.",
  ties && "Two topics go together when documents with more of one tend to have more of the other. " +
    "A tie is clear when its correlation reaches the number that it takes, which unrelated topics seldom do.",
);

const cautions = () => paragraphs(
  "The topics are one way to divide the collection, and not the only one. Another run, or another number of topics, " +
    "would give somewhat different ones. Read the first few of a topic's documents before you name it or quote it.",
  !fit.converged && (fit.chains > 1 ? `These topics are the average of ${fit.chains} runs, which may have found somewhat different ones.`
    : "This run ended before its topics were known to have settled, so a longer one might change them."),
  "The percentages are estimates, and rough ones for short documents. A rise or fall over time means little where a period has few documents.",
  fit.wordless > 0 && `${whole(fit.wordless)} of the ${whole(fit.size)} documents have no text. They are marked “no text”, and their citations ` +
    "are listed, but they are left out of all that needs words. If they differ from the rest, the topics do not describe the whole collection.",
  (flows || ties) && "Up to about one in twenty of the blue arrows or lines may still be chance. A missing one means too little evidence, and not that the topics are unrelated.",
  docs.suggested && "Suggested citations are leads to check. They go by topic alone, so they favour well-cited works and miss close matches of wording. " +
    (docs.years ? "For a dated document, each is known to be from its year or earlier." : "The collection has no dates, so a suggestion may be later than the document."),
);

function methods() {
  const { paragraph, reference } = fit.methods;
  const text = html("div", { class: "methods" }, paragraphs(paragraph, reference));
  const status = html("output", {});
  async function copy() {
    getSelection().selectAllChildren(text); // So that the keys will do it, where a page may not.
    try {
      await navigator.clipboard.writeText([paragraph, reference].filter(Boolean).join("\n\n"));
      status.textContent = "Copied.";
    } catch { status.textContent = "Selected: press Ctrl+C or ⌘C."; }
  }
  return section("For your methods section", text, html("div", { class: "choices" }, html("button", { click: copy }, "Copy"), status));
}

function whatItHolds() {
  const cut = docs.shortened?.length > 0 ? ` ${counted(docs.shortened.length, "long text")} had to be shortened.` : "";
  const held = docs.texts ? `, and their abstracts or other text.${cut} Check that you may share those before you pass the file on.`
    : docs.otherWords ? ", and the words that were counted in each." : ", but not their abstracts or other text.";
  return paragraphs(
    `It is one file, and sends nothing anywhere. It holds the documents' titles and details${held}`,
    docs.wordsLeftOut && "There was no room for the rarest words of the longest documents, so search misses those.",
    !docs.similarByWords && "Whoever made it can add the text, for a fuller search and closer similar documents, with “citetopics report --corpus”.");
}

function technicalDetails() {
  const texts = (lines) => list(lines.map((line) => item(line)));
  const points = fit.progress.points.slice(fit.progress.points.length > 3 ? 1 : 0); // The start would flatten the rest.
  return html("details", {}, html("summary", {}, "Technical details, for whoever made this page"),
    note(fit.summary),
    columns(
      html("div", {},
        points.length > 0 && section(fit.progress.title, progressChart(points)),
        section("Departures from the paper", texts(fit.departures)),
        fit.notes.length > 0 && section("Notes", texts(fit.notes))),
      section("Settings", list(fit.settings.map(([name, value]) => item(name, value))))));
}

const aboutPage = () => [
  heading("About this page"),
  columns(section("What the numbers mean", meanings()), section("How far to trust them", cautions())),
  methods(),
  columns(
    section("What this page holds", whatItHolds()),
    section("Your names for the topics",
      paragraphs("The names that you type are kept in this browser only. Download them to keep them, to load them in another browser, or to have them used in plots and tables."),
      namesFile())),
  technicalDetails(),
];
