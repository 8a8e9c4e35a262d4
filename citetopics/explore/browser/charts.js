
function lineChart(points, formatX, formatY, description, fromZero) {
  const [width, height, left, right, top, bottom] = [480, 200, 104, 24, 10, 26];
  const range = (values) => [Math.min(...values), Math.max(...values)];
  const [x0, x1] = range(points.map(([x]) => x));
  const [y0, y1] = range([...points.map(([, y]) => y), ...(fromZero ? [0] : [])]);
  const toX = (x) => left + ((width - left - right) * (x - x0)) / (x1 - x0 || 1);
  const toY = (y) => height - bottom - ((height - top - bottom) * (y - y0)) / (y1 - y0 || 1);
  const levels = [...new Set([y0, (y0 + y1) / 2, y1])];
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    levels.map((y) => svg("line", { class: "rule", x1: left, x2: width - right, y1: toY(y), y2: toY(y) })),
    levels.map((y) => svg("text", { x: left - 6, y: toY(y) + 4, "text-anchor": "end" }, formatY(y))),
    [...new Set([x0, x1])].map((x, end) =>
      svg("text", { x: toX(x), y: height - 6, "text-anchor": end ? "end" : "start" }, formatX(x))),
    svg("polyline", { class: "curve", points: points.map(([x, y]) => `${toX(x)},${toY(y)}`).join(" ") }),
    points.length <= 40 && points.map(([x, y]) =>
      svg("circle", { cx: toX(x), cy: toY(y), r: 3 }, svg("title", {}, `${formatX(x)}: ${formatY(y)}`))));
}

const BOX = { width: 104, height: 60, stepX: 142, stepY: 104, margin: 24 };
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "12px system-ui, sans-serif";
const fitsBox = (text) => ruler.measureText(text).width <= BOX.width - 10;

function shortened(text) {
  const letters = [...text].slice(0, 60);
  if (fitsBox(text)) return text;
  while (!fitsBox(`${letters.join("")}…`)) letters.pop();
  return `${letters.join("")}…`;
}

function boxLines(k) {
  if (!givenName(k)) return topWords(k, 3).map(shortened);
  const lines = [];
  for (const word of givenName(k).split(/\s+/)) {
    const last = lines.length - 1;
    if (last === 2 || (last >= 0 && fitsBox(`${lines[last]} ${word}`))) lines[last] += ` ${word}`;
    else lines.push(word);
  }
  return lines.map(shortened);
}

const centre = (k) => [
  BOX.margin + BOX.width / 2 + BOX.stepX * fit.graph.cells[k][0],
  BOX.margin + BOX.height / 2 + BOX.stepY * fit.graph.cells[k][1],
];

/** Where a line from a box's centre towards a point leaves the box. */
function rim([x, y], [toX, toY]) {
  const [dx, dy] = [toX - x, toY - y];
  const t = Math.min((BOX.width / 2 + 2) / Math.abs(dx), (BOX.height / 2 + 2) / Math.abs(dy));
  return [x + t * dx, y + t * dy];
}

/** The gentlest curve that passes under the fewest other boxes. Opposite edges bend apart. */
function edgePath(a, b, [width, height]) {
  const [[ax, ay], [bx, by]] = [centre(a), centre(b)];
  const others = fit.graph.cells.map((_, k) => centre(k)).filter((_, k) => k !== a && k !== b);
  const controlAt = (bend) => {
    const share = bend / Math.hypot(bx - ax, by - ay);
    return [(ax + bx) / 2 + share * (by - ay), (ay + by) / 2 - share * (bx - ax)];
  };
  function obstacles([cx, cy]) {
    let count = 0;
    for (let t = 0.04; t < 1; t += 0.04) {
      const along = (from, control, to) => (1 - t) ** 2 * from + 2 * t * (1 - t) * control + t ** 2 * to;
      const [x, y] = [along(ax, cx, bx), along(ay, cy, by)];
      if (x < 2 || y < 2 || x > width - 2 || y > height - 2) count += 10;
      count += others.some(([ox, oy]) => Math.abs(x - ox) < BOX.width / 2 + 3 && Math.abs(y - oy) < BOX.height / 2 + 3);
    }
    return count;
  }
  const controls = [14, 40, 70, 100, 135, 175, -25, -55, -85, -115, -155].map(controlAt);
  const counts = controls.map(obstacles);
  const control = controls[counts.indexOf(Math.min(...counts))];
  return `M${rim([ax, ay], control)} Q${control} ${rim([bx, by], control)}`;
}

let graphLevel = fit.graph.first;

function topicGraph() {
  const { kind, cells, levels, labels, within } = fit.graph;
  const size = [0, 1].map((axis) =>
    Math.max(...cells.map((_, k) => centre(k)[axis])) + BOX.margin + [BOX.width, BOX.height][axis] / 2);
  const edges = svg("g", {});
  const setting = html("output", {});

  function draw() {
    const strongest = Math.max(...levels[graphLevel].map(([, , weight]) => Math.abs(weight)));
    const edge = ([a, b, weight]) => svg("path", {
      class: weight < 0 ? "edge negative" : "edge", d: edgePath(a, b, size), "data-from": a, "data-to": b,
      "stroke-width": 1 + (3.5 * Math.abs(weight)) / strongest, "marker-end": kind === "citations" ? "url(#arrow)" : "none",
    }, svg("title", {}, `${a} ${kind === "citations" ? "cites" : "and"} ${b}: ${weight}`));
    edges.replaceChildren(...levels[graphLevel].map(edge));
    setting.textContent = ` ${labels[graphLevel]} (${counted(levels[graphLevel].length, "edge")})`;
  }

  const highlight = (k) => () => {
    for (const edge of edges.children)
      edge.classList.toggle("dim", k !== null && ![edge.dataset.from, edge.dataset.to].includes(String(k)));
  };

  function box(k) {
    const [x, y] = centre(k);
    const [on, off] = [highlight(k), highlight(null)];
    return svg("a", { href: address("topic", k), mouseenter: on, focus: on, mouseleave: off, blur: off },
      svg("title", {}, topicName(k)),
      svg("rect", { x: x - BOX.width / 2, y: y - BOX.height / 2, width: BOX.width, height: BOX.height }),
      svg("text", { class: "small", x, y: y - 18 }, within ? `${k} · itself ×${within[k].toFixed(1)}` : String(k)),
      boxLines(k).map((line, row) => svg("text", { x, y: y - 4 + 13.5 * row }, line)));
  }

  const slide = (event) => { graphLevel = Number(event.target.value); draw(); };
  const arrow = svg("marker", { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 12, markerHeight: 12, refX: 10, refY: 6, orient: "auto" },
    svg("path", { d: "M0,0 L12,6 L0,12 z", fill: "#0067a3" }));
  draw();
  return section(kind === "citations" ? "Which topics cite which" : "Which topics go together",
    note(kind === "citations"
      ? "An arrow runs from the citing topic to the cited, and is thicker the more that exceeds chance. Point at a topic to see its own."
      : "The lasso graph. A solid edge joins topics that rise together, and a dashed one topics that exclude each other."),
    html("label", {}, "Sparsity ",
      html("input", { type: "range", min: 0, max: levels.length - 1, value: graphLevel, input: slide }), setting),
    html("div", { class: "scrolling" },
      svg("svg", { class: "graph", width: size[0], height: size[1] }, arrow, edges, cells.map((_, k) => box(k)))));
}
