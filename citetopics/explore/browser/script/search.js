
// The page of a search's results.

const PASSAGE = 90;

/** Where the text first has a term that the title does not, with that word marked. */
function passage(d, terms) {
  const [text, title] = [docs.texts?.[d] ?? "", folded(documentName(d))];
  const wanted = terms.filter((term) => !JOINING.has(term) && !title.includes(term)).map((term) => /^ \S+ ?/.exec(term)[0]);
  if (!wanted.length) return null;
  for (const { 0: word, index } of text.matchAll(/[\p{L}\p{M}\p{N}'’]{1,40}/gu)) {
    if (!wanted.some((term) => folded(word).includes(term))) continue;
    const [start, end] = [index - PASSAGE, index + word.length + PASSAGE];
    const before = start > 0 ? `…${text.slice(start, index).replace(/^\S*\s/, " ")}` : text.slice(0, index);
    const after = text.slice(index + word.length, end);
    return html("small", { class: "passage" }, before, html("mark", {}, word), end < text.length ? `${after.replace(/\s\S*$/, " ")}…` : after);
  }
}

function whatIsSearched() {
  const details = "titles, authors and the other details";
  if (docs.texts) return `The documents' text is searched, with their ${details}. Put a phrase in quotes.`;
  if (docs.otherWords) return `The words counted in each document are searched, with its ${details}.`;
  return `Only ${details} are searched, and each topic's top words. This page was made without the documents' text.`;
}

function searchPage(query) {
  const [places, topics, terms] = [matchingDocuments(query), matchingTopics(query), termsOf(query)];
  const [own, outside] = [places.filter(isOwn), places.filter(isOutside)];
  return [
    heading(`Search: ${query}`),
    note(whatIsSearched()),
    columns(
      section(counted(own.length, "document"), longList("found", own, (d) => item([documentLink(d), passage(d, terms)]))),
      html("div", {},
        section(counted(topics.length, "topic"), list(topics.map((k) => item(topicLink(k))))),
        outside.length > 0 && section(counted(outside.length, "outside work"), documentList("outside", outside, 20)))),
  ];
}
