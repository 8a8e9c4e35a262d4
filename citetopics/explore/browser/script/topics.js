
// The overview, and a topic's own page.

const wordLink = (word) => html("a", { href: address("search", `"${word}"`) }, word);

function overview() {
  const weights = bars(everyTopic.map((k) => [k, fit.topics[k].weight]).sort((a, b) => b[1] - a[1]), topicLink);
  weights.classList.add("flowing");
  return [
    heading(`${counted(fit.topics.length, "topic")} in ${counted(fit.size, "document")}`),
    fit.common.length > 0 && html("p", { class: "common" }, "The whole collection is about: ", fit.common.map((word, n) => [n > 0 && ", ", wordLink(word)]), "."),
    note([
      fit.common.length > 0 && "Those words are common to most documents or topics, so the labels below leave them out. ",
      fit.wordless > 0 && `${whole(fit.wordless)} of the documents have no text, and so no topics. `,
      fit.outside > 0 && ["The documents also cite ", outsideLink(), "."],
    ]),
    section("Topics, by their share of the words", weights),
    topicGraphs(),
  ];
}

function words({ distinctive, likely }) {
  const views = [
    ["Most distinctive", distinctive, "A longer bar is a word that this topic uses often, and more than the other topics do.", () => ""],
    ["Most frequent", likely, "Each word's share of this topic's words.", percent],
  ].filter(([, rows]) => rows.length);
  return section("Words", choices("words", views.map(([label, rows, explanation, format]) => [label, () => [note(explanation), bars(rows, wordLink, format)]])));
}

const citedByIt = ({ cited }) => section("Most cited by this topic", cited.length
  ? [note("What this topic builds on, whatever it is about, with the citations that come from this topic."), bars(cited, documentLink, approximate)]
  : note("This topic cites next to nothing."));

function topicPage(argument) {
  const k = everyTopic.find((number) => String(number) === argument);
  if (k === undefined) return missing(`topic ${argument}`);
  const topic = fit.topics[k];
  const stability = "stability" in topic ? ` Runs from other starting points found ${percent(topic.stability)} of it again.` : "";
  return [
    heading(topicText(k)),
    note(`${percent(topic.weight)} of the collection's words.${stability}`),
    nameBox(k),
    columns(
      html("div", {},
        topic.likely.length > 0 && words(topic),
        fit.trend && trendSection(k),
        topic.related.length > 0 && section("Topics beside it",
          note("How much of the documents on this topic is about each of these."), bars(topic.related, topicLink))),
      readingList(k),
      (docs.cites || docs.timesCited) && html("div", {}, itsMostCited(k), fit.modelsLinks && docs.cites && citedByIt(topic))),
  ];
}
