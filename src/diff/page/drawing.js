// Draws boxes and arrows. Text from a model enters the page through `textContent` alone.
//
// A graph is a list of vertices {op, name, type, inside, is_node, results, details, operands}, where `operands`
// are places in that list.

const SVG = "http://www.w3.org/2000/svg";
const FONTS = { op: "600 13px system-ui, sans-serif", plain: "11px system-ui, sans-serif" };
const LINE_HEIGHT = 14;
const LONGEST_LINE = 30;
const MOST_NEIGHBOURS = 5;
const ruler = document.createElement("canvas").getContext("2d");

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function shape(parent, tag, attributes) {
  const child = parent.appendChild(document.createElementNS(SVG, tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return child;
}

function tint(target, hue) {
  if (hue !== undefined) {
    target.classList.add("tinted");
    target.style.setProperty("--hue", hue);
  }
  return target;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const cutEnd = (text, most = LONGEST_LINE) => (text.length > most ? text.slice(0, most - 1) + "\u2026" : text);
const cutStart = (text) => (text.length > LONGEST_LINE ? "\u2026" + text.slice(1 - LONGEST_LINE) : text);
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
const wrap = (text) => cutEnd(text, 300).match(/\S.{0,41}(?=\s|$)|\S{1,42}/g) ?? [];

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return [...groups.values()];
}

// Gives each vertex its `id`, its `operands` and `users` as vertices, and the `words` that a search looks in.
function link(graph) {
  graph.forEach((vertex, id) => Object.assign(vertex, { id, users: [] }));
  for (const vertex of graph) {
    vertex.operands = [...new Set(vertex.operands)].map((id) => graph[id]);
    for (const operand of vertex.operands) operand.users.push(vertex);
    const details = Object.entries(vertex.details).filter(([key]) => !/^(operand|result) \d+$/.test(key));
    vertex.words = [vertex.op, vertex.name, vertex.type, vertex.inside, ...vertex.results, ...details.flat()].join("\n").toLowerCase();
  }
  return graph;
}

// What a vertex reads and what reads it, beyond those that are `shown`: the first few of each.
function neighbours(vertex, shown) {
  return [vertex.operands, vertex.users].flatMap((side) => side.filter((v) => !shown.has(v)).slice(0, MOST_NEIGHBOURS));
}

// A box is {vertex, hue, remarks, elsewhere, isCore}. Only core boxes promise that all their edges show or are counted.
function linesOf(box, shown, folder) {
  const { op, name, type, operands, users } = box.vertex;
  const shortName = folder.length > 1 && name.startsWith(folder) ? "\u2026" + name.slice(folder.length - 1) : name;
  const lines = [["op", cutEnd(op)], ["name", cutStart(shortName)]];
  if (type !== "?") lines.push(["type", cutEnd(type.replace(/\{.*/, ""))]);
  for (const remark of box.remarks ?? []) lines.push(["remark", remark]);
  for (const [side, noun] of box.isCore ? [[operands, "more operand"], [users, "more user"]] : []) {
    const missing = side.filter((vertex) => !shown.has(vertex)).length;
    if (missing > 0) lines.push(["more", "+ " + counted(missing, noun)]);
  }
  return lines.filter(([, text]) => text !== "").map(([role, text]) => ({ role, text, font: FONTS[role] ?? FONTS.plain }));
}

// What the names of all core boxes start with, up to a slash.
function commonFolder(boxes) {
  const names = boxes.filter((box) => box.isCore).map((box) => box.vertex.name).sort();
  let length = 0;
  while (length < names[0]?.length && names[0][length] === names.at(-1)[length]) ++length;
  return length === 0 ? "" : names[0].slice(0, names[0].lastIndexOf("/", length - 1) + 1);
}

// An edge leaves a box at the bottom and enters at the top, so that it crosses none of their neighbours.
function routeOf(layout, edge) {
  const [from, to] = [layout.node(edge.v), layout.node(edge.w)];
  const points = layout.edge(edge).points;
  if (from.y >= to.y) return points;
  const port = (box, { x }, side) => ({
    x: box.x + Math.tanh((x - box.x) / box.width) * box.width * 0.35,
    y: box.y + (side * box.height) / 2,
  });
  return [port(from, points[1], 1), ...points.slice(1, -1), port(to, points.at(-2), -1)];
}

function widthOf({ text, font }) {
  ruler.font = font;
  return ruler.measureText(text).width;
}

// Straight where the layout's points are in line, and rounded at its corners.
function pathThrough(points) {
  const at = ({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`;
  const between = (a, b) => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });
  const bends = points.slice(1, -1).map((point, i) => `L${at(between(points[i], point))}Q${at(point)} ${at(between(point, points[i + 2]))}`);
  return `M${at(points[0])}${bends.join("")}L${at(points.at(-1))}`;
}

// An SVG of the boxes, and of the edges between them. Each box gets its `element`.
function draw(boxes) {
  const folder = commonFolder(boxes);
  const shown = new Set(boxes.map((box) => box.vertex));
  const layout = new dagre.graphlib.Graph().setGraph({ nodesep: 18, edgesep: 10, ranksep: 30, marginx: 14, marginy: 14 });
  for (const box of boxes) {
    const lines = linesOf(box, shown, folder);
    layout.setNode(`v${box.vertex.id}`, { lines, width: Math.max(40, ...lines.map(widthOf)) + 22, height: lines.length * LINE_HEIGHT + 11 });
  }
  for (const user of shown) {
    for (const operand of user.operands) {
      if (shown.has(operand)) layout.setEdge(`v${operand.id}`, `v${user.id}`, {});
    }
  }
  if (boxes.length > 0) dagre.layout(layout);

  // Edges may swing out past the size that the layout reports.
  const curves = layout.edges().map((edge) => routeOf(layout, edge));
  const { width = 1, height = 1 } = layout.graph();
  const left = curves.flat().reduce((least, { x }) => Math.min(least, x - 8), 0);
  const right = curves.flat().reduce((most, { x }) => Math.max(most, x + 8), width);
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `${left} 0 ${right - left} ${height}`);
  const marker = shape(svg, "marker", { id: "arrow", markerWidth: 7, markerHeight: 6, refX: 6, refY: 3, orient: "auto" });
  shape(marker, "path", { class: "arrow", d: "M0,0L6,3L0,6z" });
  for (const points of curves) shape(svg, "path", { class: "edge", d: pathThrough(points), "marker-end": "url(#arrow)" });
  for (const box of boxes) box.element = drawBox(svg, box, layout.node(`v${box.vertex.id}`));
  return svg;
}

function drawBox(svg, box, { x, y, width, height, lines }) {
  const group = shape(svg, "g", { class: box.elsewhere ? "box elsewhere" : "box", transform: `translate(${x},${y - height / 2})` });
  shape(group, "title", {}).textContent = `${box.vertex.name}\n${box.vertex.type}`;
  shape(group, "rect", { x: -width / 2, width, height, rx: box.vertex.is_node ? 5 : 18 });
  lines.forEach(({ role, text, font }, i) => {
    const line = shape(group, "text", { class: role, y: 16 + i * LINE_HEIGHT });
    line.style.font = font;
    line.textContent = text;
  });
  return tint(group, box.hue);
}
