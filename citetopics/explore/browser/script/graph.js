
// The graphs of topics: a row for each, and its edges as arcs beside the labels.
// Each edge has one number and one bar that it must reach, and a page of the documents behind it.

const ROW = 48;
const ARROW = 9;
const twoDecimals = (value) => value.toFixed(2).replace("-", "−");
const verdict = ({ clear }) => (clear ? "clearly more than chance" : "could be chance");

const EDGES = {
  flow: {
    noun: "Arrows",
    joiner: " cites ",
    evidence: (edge) => `${counted(edge.weight, "citation")}` + (edge.needed === null ? ", which cannot be tested against chance."
      : `: ${verdict(edge)}. Chance would give about ${approximate(edge.expected)}, and it takes ${whole(edge.needed)} to be clear.`),
    behind: () => "See the citations",
  },
  tie: {
    noun: "Lines",
    joiner: " and ",
    evidence: (edge) => `Correlation ${twoDecimals(edge.weight)}: ${verdict(edge)}. It takes ${twoDecimals(edge.needed)} to be clear.`,
    behind: (edge) => `See the ${counted(edge.documents, "document")} about both`,
  },
};
const edgeAddress = (kind, edge) => address(kind, `${edge.from}-${edge.to}`);

/** The edges, with the ends in each row spaced evenly, so that hidden edges take no room. */
function spaced(edges) {
  const ends = edges.flatMap((edge) => edge.heights).sort((a, b) => a - b);
  function respace(height) {
    const inRow = ends.filter((other) => Math.round(other) === Math.round(height));
    return Math.round(height) + 0.9 * ((inRow.indexOf(height) + 0.5) / inRow.length - 0.5);
  }
  return edges.map((edge) => ({ ...edge, heights: edge.heights.map(respace) }));
}

/** An arc leaves its row level and arrives level, so an arrow's head always points at a label. */
function arc(kind, edge, width, longest, heaviest) {
  const [start, end] = edge.heights.map((height) => ROW * (height + 0.5));
  const reach = 22 + (width - 42) * (Math.abs(end - start) / longest) ** 0.6;
  const control = ARROW + (reach - ARROW) / 0.75; // A cubic curve goes three quarters of the way.
  const thickness = 1 + (4 * edge.weight) / heaviest;
  const [head, isFlow] = [2.5 + thickness / 1.5, kind === "flow"];
  // The list below has the same links, for the keyboard.
  return svg("a", { class: edge.clear ? "edge" : "edge unclear", href: edgeAddress(kind, edge), tabindex: -1, "data-from": edge.from, "data-to": edge.to },
    svg("title", {}, `${edge.from}${EDGES[kind].joiner}${edge.to}. ${EDGES[kind].evidence(edge)}`),
    svg("path", { d: `M0,${start} H${ARROW} C${control},${start} ${control},${end} ${ARROW},${end} H${isFlow ? ARROW : 0}`, "stroke-width": thickness }),
    isFlow && svg("polygon", { points: `0,${end} ${ARROW + 1},${end - head} ${ARROW + 1},${end + head}` }),
    svg("text", { x: reach, y: (start + end) / 2 + 4, "text-anchor": "middle" }, isFlow ? whole(edge.weight) : twoDecimals(edge.weight)));
}

/** Only the topics that an edge joins have a row. */
function arcDiagram(kind) {
  const graph = fit.graphs[kind];
  const { edges, order } = graph;
  const heaviest = Math.max(...edges.map((edge) => edge.weight));
  const arcs = svg("svg", { "aria-hidden": true });
  const [status, rows] = [html("output", {}), html("ol", {})];
  const joined = () => order.filter((k) => edges.slice(0, graph.shown).some((edge) => edge.from === k || edge.to === k));

  function draw() {
    const topics = joined();
    const moved = (height) => height - Math.round(height) + topics.indexOf(order[Math.round(height)]);
    const shown = spaced(edges.slice(0, graph.shown).map((edge) => ({ ...edge, heights: edge.heights.map(moved) })));
    const longest = ROW * Math.max(4, ...shown.map(({ heights: [a, b] }) => Math.abs(a - b)));
    const width = arcs.getBoundingClientRect().width;
    arcs.replaceChildren(...shown.map((edge) => arc(kind, edge, width, longest, heaviest)));
    const unclear = shown.filter((edge) => !edge.clear).length;
    status.textContent = ` ${shown.length}${unclear ? `, of which ${unclear} in grey could be chance` : ""}`;
  }

  const highlight = (k) => () => {
    for (const edge of arcs.children)
      edge.classList.toggle("dim", k !== null && ![edge.dataset.from, edge.dataset.to].includes(String(k)));
  };
  const row = (k) => html("li", { mouseenter: highlight(k), focusin: highlight(k), mouseleave: highlight(null), focusout: highlight(null) }, topicLink(k));
  function layOut() {
    rows.replaceChildren(...joined().map(row));
    arcs.setAttribute("height", ROW * rows.children.length);
  }
  const slide = (event) => { graph.shown = Number(event.target.value); layOut(); draw(); };
  const diagram = html("div", { class: "graph", style: `--row: ${ROW}px` }, rows, arcs);
  layOut();
  new ResizeObserver(draw).observe(diagram);
  const slider = html("input", { type: "range", min: 0, max: edges.length, value: graph.shown, input: slide });
  return [html("label", {}, `${EDGES[kind].noun} shown `, slider, status), diagram];
}

function graphSection(kind, title, explanation) {
  const { edges, numClear } = fit.graphs[kind];
  const { joiner, evidence, behind } = EDGES[kind];
  const row = (edge) => item([topicLink(edge.from), joiner, topicLink(edge.to),
    html("small", {}, `${evidence(edge)} `, html("a", { href: edgeAddress(kind, edge) }, behind(edge)))]);
  const drawn = edges.filter((edge) => edge.clear).length;
  const order = numClear ? `The clear ones${numClear > drawn ? ` (the ${drawn} strongest of ${numClear})` : ""}, and then` : "These are";
  return section(title, note(explanation), columns(
    numClear > 0 && html("div", {}, arcDiagram(kind)),
    edges.length > 0 && html("div", {},
      drawn < edges.length && note(`${order} the strongest of those that could be chance.`), longList(kind, edges, row, numClear ? 8 : 3, 20))));
}

function topicGraphs() {
  const { flow, tie } = fit.graphs;
  return [
    tie && graphSection("tie", "Which topics go together", tie.numClear
      ? "A line joins two topics that turn up in the same documents clearly more than chance would explain. Its number is their correlation: 0 for none, and 1 if they always come together."
      : "No two topics turn up in the same documents clearly more than chance would explain."),
    flow && graphSection("flow", "Which topics cite which",
      `Of ${counted(flow.total, "citation")} between this collection's documents with text, ${whole(flow.between)} run from a document mainly about one topic to one mainly about another. ` +
      (flow.numClear ? "An arrow points at a topic that another cites clearly more than chance would explain. Its number counts the citations."
        : "No topic cites another clearly more than chance would explain.")),
  ];
}

/** `body` draws the documents behind the edge that an address such as "3-5" names. */
const edgePage = (kind, body) => (argument) => {
  const edge = fit.graphs[kind]?.edges.find(({ from, to }) => `${from}-${to}` === argument);
  if (!edge) return missing(`${kind} ${argument}`);
  return [heading(topicLink(edge.from), EDGES[kind].joiner, topicLink(edge.to)), note(EDGES[kind].evidence(edge)), body(edge)];
};

const flowPage = edgePage("flow", ({ from, to, weight }) => {
  const pairs = ownDocuments.filter((d) => mainTopic(d) === from)
    .flatMap((d) => docs.cites[d].filter((other) => mainTopic(other) === to).map((other) => [d, other]));
  function side(title, end) {
    const times = new Map();
    for (const pair of pairs) times.set(pair[end], (times.get(pair[end]) ?? 0) + 1);
    const row = ([d, number]) => item(documentLink(d), counted(number, "citation"));
    return section(`${title} ${counted(times.size, "document")}`, longList(title, [...times].sort((a, b) => b[1] - a[1]), row, 20));
  }
  return [notOnThisPage(weight - pairs.length), columns(side("From", 0), side("To", 1))];
});

const tiePage = edgePage("tie", ({ from, to, documents, places }) => {
  const row = (d) => item(documentLink(d), [from, to].map((k) => `${Math.round(100 * shareOf(d, k))}%`).join(" and "));
  return section(`${counted(documents, "document")} about both`,
    note("Those that are at least a tenth about each topic, and more than the average document is, with how much."),
    notOnThisPage(documents - places.length), longList("both", places, row));
});
