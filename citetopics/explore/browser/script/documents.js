
// A document in a list, its own page, and the list of them all.
// An outside work is one that the collection cites and does not hold. It is always counted apart.

const FEW_WORDS = 20;
const placeOf = new Map(docs.ids.map((id, d) => [id, d]));
const documentName = (d) => docs.titles?.[d] || `${isOutside(d) ? "Work" : "Document"} ${docs.ids[d]}`;
const authorsOf = (d) => docs.authors?.[d] ?? [];
const timesCited = (d) => docs.numCitedBy?.[d] ?? 0;
const mainTopic = (d) => docs.mixtures[d][0];
const mixtureOf = (d) => docs.mixtures[d].flatMap((k, n, flat) => (n % 2 ? [] : [[k, flat[n + 1] / 100]]));
const shareOf = (d, k) => mixtureOf(d).find(([topic]) => topic === k)?.[1] ?? 0;

function byline(d) {
  const authors = authorsOf(d);
  const who = authors.length > 2 ? `${authors[0]} et al.` : authors.join(" and ");
  const cited = timesCited(d) && `cited by ${whole(timesCited(d))} in this collection`;
  return [who, docs.years?.[d], cited, !docs.lengths[d] && !isOutside(d) && "no text"].filter(Boolean).join(" · ");
}

const documentLink = (d) => [
  html("a", { href: address("document", docs.ids[d]) }, documentName(d)),
  (isOutside(d) || byline(d)) && html("small", {}, isOutside(d) && [html("span", { class: "tag" }, "outside work"), " "], byline(d)),
];
const documentList = (name, places, step) => longList(name, places, (d) => item(documentLink(d)), step);
const mostCitedFirst = (places) => [...places].sort((a, b) => timesCited(b) - timesCited(a));
const notOnThisPage = (number) => number > 0 && note(`${whole(number)} of them ${number === 1 ? "is" : "are"} not on this page.`);

function doiLink(doi) {
  const href = `https://doi.org/${doi.split("/").map(encodeURIComponent).join("/")}`;
  return html("a", { href, rel: "noreferrer" }, `doi:${doi}`);
}

const linked = (title, places, total, remark) =>
  section(title, note(remark), places.length > 0 && documentList(title, mostCitedFirst(places), 10), notOnThisPage(total - places.length));

function citationsOf(d) {
  const [own, outside, citing] = [docs.numCites[d], docs.numCitesOutside[d], docs.numCitedBy[d]];
  return columns(
    !isOutside(d) && linked(`Cites ${whole(own)} in this collection`, docs.cites[d].filter(isOwn), own),
    outside > 0 && linked(`Cites ${counted(outside, "outside work")}`, docs.cites[d].filter(isOutside), outside,
      "Any that few other documents here cite are left out."),
    linked(`Cited by ${whole(citing)} in this collection`, ownDocuments.filter((other) => docs.cites[other].includes(d)), citing));
}

function textOf(d) {
  const [text, words] = [docs.texts?.[d], docs.otherWords?.[d]];
  if (text) return [html("p", { class: "text" }, text), docs.shortened.includes(d) && note("The rest is too long for this page.")];
  return words && !docs.texts && html("p", { class: "text" }, `Its commonest words: ${words.split(", ", 30).join(", ")}.`);
}

function fromItsWords(d) {
  const rough = docs.lengths[d] < FEW_WORDS && note(`From only ${counted(docs.lengths[d], "word")}, so a rough guess.`);
  const alike = docs.similarByWords ? "Those with the most similar words and topics." : "Those with the most similar mix of topics.";
  const dated = docs.years?.[d] ? " Only works known to be from its year or earlier are listed." : "";
  return columns(
    section("Main topics", rough, bars(mixtureOf(d), topicLink)),
    section("Similar documents", note(alike), documentList("similar", docs.similar[d])),
    docs.suggested && section("Suggested citations",
      note(`What documents on these topics tend to cite, and this one does not.${dated}`), documentList("suggested", docs.suggested[d])));
}

function detailsOf(d) {
  const fields = [
    ["Times cited, by its database", docs.timesCited?.[d]?.toLocaleString("en")],
    ...docs.fields.map(([name, values]) => [name, values[d]]),
    ["Id", ![docs.dois?.[d], docs.titles?.[d]].includes(docs.ids[d]) && docs.ids[d]],
    ["Words counted", !isOutside(d) && whole(docs.lengths[d])],
  ];
  const details = fields.filter(([, value]) => value).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return details.length > 0 && section("Details", html("dl", {}, details),
    docs.fieldsLeftOut.length > 0 && note(`Too large for this page: ${docs.fieldsLeftOut.join(", ")}.`));
}

function documentPage(id) {
  const d = placeOf.get(id);
  if (d === undefined) return missing(`document “${id}”`);
  const facts = [authorsOf(d).join("; "), docs.years?.[d] && String(docs.years[d]), docs.sources?.[d], docs.dois?.[d] && doiLink(docs.dois[d])];
  const caution = isOutside(d)
    ? "This is an outside work: documents in this collection cite it, but it is not one of them. Its text and its own references are unknown."
    : "This document has no text that could be counted, so it has no topics, similar documents or suggested citations.";
  return [
    heading(documentName(d)),
    html("p", { class: "facts" }, facts.filter(Boolean).map((fact, n) => [n > 0 && " · ", fact])),
    textOf(d),
    docs.lengths[d] ? fromItsWords(d) : html("p", { class: "caution" }, caution),
    docs.cites && citationsOf(d),
    detailsOf(d),
  ];
}

const outsideLink = () => html("a", { href: "#/outside/" }, counted(fit.outside, "outside work"));

const documentsPage = () => [
  heading(counted(fit.size, "document")),
  docs.cites && note(["The most cited in this collection come first.", fit.outside > 0 && [" They also cite ", outsideLink(), "."]]),
  notOnThisPage(fit.size - ownDocuments.length),
  documentList("documents", mostCitedFirst(ownDocuments)),
];

const outsidePage = () => [
  heading(counted(fit.outside, "outside work")),
  note("Documents in this collection cite these, but they are not among its documents. The most cited come first."),
  notOnThisPage(fit.outside - docs.outside.length),
  documentList("outside", mostCitedFirst(docs.outside)),
];
