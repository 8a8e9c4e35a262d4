
// A topic's reading list, its most cited documents, and the list as a file.

const CITATION_COUNTS = {
  ...(docs.timesCited && { "In the database": ["Citations from anywhere, as the database counted them at the export.", (d) => docs.timesCited[d] ?? 0] }),
  ...(docs.cites && { "In this collection": ["Citations from other documents in this collection.", timesCited] }),
};

/** A spreadsheet would run a cell that starts like a formula, so that gets an apostrophe. */
function csvCell(value) {
  const text = String(value ?? "");
  return `"${(typeof value === "string" && /^\s*[=+\-@]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

function asCsv(k) {
  const fields = [
    ["id", (d) => docs.ids[d]],
    docs.titles && ["title", (d) => docs.titles[d]],
    docs.authors && ["authors", (d) => authorsOf(d).join("; ")],
    docs.years && ["year", (d) => docs.years[d]],
    docs.sources && ["source", (d) => docs.sources[d]],
    docs.dois && ["doi", (d) => docs.dois[d]],
    ["share of topic", (d) => shareOf(d, k)],
    ["main topic", (d) => topicTitle(mainTopic(d))],
    docs.cites && ["cited in collection", timesCited],
    docs.timesCited && ["cited in database", (d) => docs.timesCited[d]],
    docs.texts && ["abstract", (d) => docs.texts[d]],
  ].filter(Boolean);
  const rows = [fields.map(([name]) => name), ...fit.topics[k].documents.map((d) => fields.map(([, value]) => value(d)))];
  return `\ufeff${rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("")}`; // The mark tells Excel of UTF-8.
}

/** A value stays on one line, since a new line would start a tag of its own. */
function asRis(k) {
  const tags = (d) => [
    ["TY", "GEN"], ["TI", documentName(d)], ...authorsOf(d).map((author) => ["AU", author]), ["PY", docs.years?.[d]],
    ["T2", docs.sources?.[d]], ["DO", docs.dois?.[d]], ["AB", docs.texts?.[d]], ["AN", docs.ids[d]],
  ];
  const line = ([tag, value]) => (value ? `${tag}  - ${String(value).replace(/[\s\p{Cc}]+/gu, " ")}\r\n` : "");
  return fit.topics[k].documents.map((d) => `${tags(d).map(line).join("")}ER  - \r\n\r\n`).join("");
}

function readingList(k) {
  const { documents, size } = fit.topics[k];
  const title = `${counted(size, "document")} on this topic`;
  if (!size) return section(title, note("No document is mainly, or even a quarter, about this topic."));
  const row = (d) => item(documentLink(d), `${Math.round(100 * shareOf(d, k))}%`);
  const saver = (label, suffix, write) => html("button", { click: () => download(`topic-${k}.${suffix}`, write(k)) }, label);
  return section(title,
    note("All that are mainly about it, or at least a quarter, with how much. Very short ones come last."),
    notOnThisPage(size - documents.length),
    html("div", { class: "choices" }, saver("Download as CSV", "csv", asCsv), saver("Download as RIS", "ris", asRis)),
    longList("reading", documents, row, 10, 100));
}

function itsMostCited(k) {
  const views = Object.entries(CITATION_COUNTS).map(([label, [explanation, count]]) => [label, () => {
    const rows = fit.topics[k].documents.map((d) => [d, count(d)]).filter(([, times]) => times > 0).sort((a, b) => b[1] - a[1]);
    return [note(explanation), rows.length ? bars(rows.slice(0, 10), documentLink, whole) : note("None of them is cited.")];
  }]);
  return views.length > 0 && fit.topics[k].size > 0 && section("Its most cited documents", choices("citations", views));
}
