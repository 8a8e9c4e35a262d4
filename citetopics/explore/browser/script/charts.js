
// The chart of a topic over time, and that of the fit's progress.

const chart = (description, height, ...children) =>
  svg("svg", { class: "chart", viewBox: `0 0 380 ${height}`, role: "img", "aria-label": description }, children);
const chartText = (x, y, anchor, text, kind = "") => svg("text", { class: kind, x, y, "text-anchor": anchor }, text);
const curve = (points) => svg("polyline", { class: "curve", points: points.join(" ") });
const rules = (levels, left, toY, format) => levels.map((level) => [
  svg("line", { class: "rule", x1: left, x2: 376, y1: toY(level), y2: toY(level) }),
  chartText(left - 5, toY(level) + 4, "end", format(level)),
]);

/** Round numbers from 0 that reach `top` in at most five steps. */
function roundLevels(top) {
  const power = 10 ** Math.floor(Math.log10(top / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => 5 * size >= top);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, n) => n * step);
}

/** Only periods with enough documents set the scale and join the line. A sparse one may be off the top. */
function trendChart(k) {
  const { ends, names, documents, enough, low, high } = fit.trend;
  const shares = fit.trend.shares[k];
  const [left, top, bottom] = [36, 22, 150];
  const known = names.map((_, p) => p).filter((p) => documents[p]);
  const solid = known.filter((p) => documents[p] >= enough);
  const fullest = known.filter((p) => documents[p] >= Math.max(...documents) / 2);
  const levels = roundLevels(Math.max(...solid.map((p) => shares[p]), ...fullest.map((p) => high[k][p]), 0.01));
  const spacing = (376 - left) / names.length;
  const toX = (p) => left + spacing * (p + 0.5);
  const toY = (share) => bottom - (bottom - top) * Math.min(share / levels.at(-1), 1);
  const every = Math.ceil((7 * ends.at(-1).length + 4) / spacing);
  const short = new Intl.NumberFormat("en", { notation: "compact" });
  const isOffTheTop = (p) => shares[p] > levels.at(-1);
  const mark = (p) => (isOffTheTop(p)
    ? svg("path", { class: "few", d: `M${toX(p)},${top - 4} l4,7 h-8 z` })
    : svg("circle", { class: solid.includes(p) ? "" : "few", cx: toX(p), cy: toY(shares[p]), r: 3.5 }));
  return chart("The topic's share of the words over time. The table below has the values.", 206,
    rules(levels, left, toY, percent),
    ends.map((end, p) => [
      svg("line", { class: "tick", x1: toX(p), x2: toX(p), y1: bottom, y2: bottom + 5 }),
      (ends.length - 1 - p) % every === 0 && chartText(Math.min(toX(p), 380 - 3.3 * end.length), bottom + 17, "middle", end, "period"),
      chartText(toX(p), bottom + 36, "middle", short.format(documents[p]), "count"),
    ]),
    chartText((left + 376) / 2, bottom + 51, "middle", "documents with text in each period"),
    known.map((p) => svg("line", { class: "range", x1: toX(p), x2: toX(p), y1: toY(low[k][p]), y2: toY(high[k][p]) })),
    solid.filter((p) => solid.includes(p + 1)).map((p) => curve([p, p + 1].map((at) => [toX(at), toY(shares[at])]))),
    known.map((p) => [mark(p), chartText(toX(p), toY(shares[p]) - 8, "middle", String(Math.round(100 * shares[p])), "share")]));
}

function trendSection(k) {
  const { ends, names, documents, enough, shares, low, high } = fit.trend;
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const values = (p) => [percent(shares[k][p]), `${percent(low[k][p])} to ${percent(high[k][p])}`];
  const isSparse = documents.some((number) => number > 0 && number < enough);
  const spans = names.slice(1).some((name, p) => name !== ends[p + 1]) ? " Each period ends at its mark." : "";
  return section("Share over time",
    note(`This topic's percentage of each period's words, on a pale bar for its likely range.${spans}${names[0] === ends[0] ? "" : ` The first is ${names[0]}.`}` +
      (isSparse ? ` A hollow mark rests on fewer than ${enough} documents, and is left off the line and the scale.` : "")),
    trendChart(k),
    html("details", {}, html("summary", {}, "As a table"), html("table", {},
      row("th", ["Period", "Documents", "Share", "Likely range"]),
      names.map((name, p) => row("td", [name, whole(documents[p]), ...(documents[p] ? values(p) : ["–", "–"])])))));
}

function progressChart(points) {
  const { title, step } = fit.progress;
  const [left, top, bottom] = [84, 8, 140];
  const range = (axis) => [Math.min, Math.max].map((extreme) => extreme(...points.map((point) => point[axis])));
  const [[x0, x1], [y0, y1]] = [range(0), range(1)];
  const toX = (x) => left + ((376 - left) * (x - x0)) / (x1 - x0 || 1);
  const toY = (y) => bottom - ((bottom - top) * (y - y0)) / (y1 - y0 || 1);
  return chart(`${title}, by ${step}`, 164,
    rules([...new Set([y0, (y0 + y1) / 2, y1])], left, toY, whole),
    chartText(left, 158, "start", `${step} ${whole(x0)}`),
    chartText(376, 158, "end", `${step} ${whole(x1)}`),
    curve(points.map(([x, y]) => [toX(x), toY(y)])));
}
