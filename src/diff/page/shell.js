// The list, the search, the panes and the details. The data's `view` picks what fills them:
//
//   title, facts, legend, empty   what the page says around the drawing, and in place of one
//   groups                        [{title, entries: [{label, hue, vertices, isPointer, scene(focus)}]}]
//   count(found, matches)         the line under the search box
//   describe(vertex)              rows for the details
//
// A scene is {heading, panes: [{caption, boxes}]}. Only the chosen entry's is laid out. An entry that
// `isPointer` points at a vertex within a larger scene.

const ENTRIES_AT_ONCE = 200;
const SMALLEST_FIRST_ZOOM = 0.75;

const byId = (id) => document.getElementById(id);
const pageData = JSON.parse(byId("data").textContent);
const view = { changes: changesView, placement: placementView }[pageData.view](pageData);

let matches = null; // Tells whether the search finds a vertex; null without a search.
let listed = []; // The entries that it finds, in the list's order.
let current = null;
let boxes = [];
let zoom = 1;

const canvases = () => [...document.querySelectorAll(".canvas")];
const swatch = (hue, className = "") => tint(element("span", "", `swatch ${className}`), hue);

function setZoom(wanted) {
  const before = zoom;
  zoom = Math.min(3, Math.max(0.02, wanted));
  for (const canvas of canvases()) {
    const svg = canvas.firstChild;
    const [x, y] = [canvas.scrollLeft + canvas.clientWidth / 2, canvas.scrollTop + canvas.clientHeight / 2];
    svg.setAttribute("width", svg.viewBox.baseVal.width * zoom);
    svg.setAttribute("height", svg.viewBox.baseVal.height * zoom);
    canvas.scrollTo((x * zoom) / before - canvas.clientWidth / 2, (y * zoom) / before - canvas.clientHeight / 2);
  }
}

function fittingZoom() {
  const fits = canvases().flatMap(({ offsetWidth, offsetHeight, firstChild: { viewBox } }) => [
    (offsetWidth - 2) / viewBox.baseVal.width,
    (offsetHeight - 2) / viewBox.baseVal.height,
  ]);
  return Math.min(1.1, ...fits);
}

function showDetails(vertex) {
  for (const box of boxes) box.element.classList.toggle("chosen", !!vertex && (box.vertex === vertex || box.vertex === vertex.partner));
  byId("details").hidden = !vertex;
  if (!vertex) return;
  const rows = [
    [vertex.op, vertex.name],
    ...view.describe(vertex),
    ["inside", vertex.inside],
    ["reads", vertex.operands.map((operand) => operand.name).join(", ")],
    ["gives", vertex.results.join(", ")],
    ["type", vertex.type],
    ...Object.entries(vertex.details).filter(([key]) => key !== "result 0"),
  ];
  const cells = rows.filter(([, text]) => text).flatMap(([key, text]) => [element("dt", key), element("dd", text)]);
  byId("details").replaceChildren(...cells);
}

function paneOf({ caption, boxes: own }) {
  const canvas = element("div", "", "canvas");
  const svg = canvas.appendChild(draw(own));
  canvas.onpointermove = (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") canvas.scrollBy(-event.movementX, -event.movementY);
  };
  for (const box of own) {
    box.element.onclick = () => {
      if (box.elsewhere) choose(box.elsewhere, box.vertex);
      else showDetails(box.element.classList.contains("chosen") ? null : box.vertex);
    };
  }
  const pane = element("section", "", "pane");
  pane.style.flexGrow = svg.viewBox.baseVal.width;
  pane.append(...(caption ? [element("h3", caption)] : []), canvas);
  return pane;
}

function choose(entry, vertex) {
  current?.button?.removeAttribute("aria-current");
  current = entry;
  const place = listed.indexOf(entry);
  byId("previous").disabled = place <= 0;
  byId("next").disabled = place + 1 >= listed.length;
  if (place >= 0) entry.reveal();

  const focus = vertex ?? (matches && entry?.vertices.find(matches)) ?? entry?.vertices[0];
  const { heading = "", panes = [] } = entry?.scene(focus) ?? {};
  boxes = panes.flatMap((pane) => pane.boxes);
  byId("heading").textContent = heading;
  byId("panes").replaceChildren(...(entry ? panes.map(paneOf) : [element("p", matches ? "Nothing here matches." : view.empty)]));
  for (const box of boxes) box.element.classList.toggle("found", !!matches?.(box.vertex));
  showDetails(vertex ?? (entry?.isPointer ? focus : null));
  setZoom(Math.max(SMALLEST_FIRST_ZOOM, fittingZoom()));
  for (const pane of panes) {
    const centre = pane.boxes.find((box) => box.vertex === focus) ?? pane.boxes.find((box) => box.isCore) ?? pane.boxes[0];
    centre?.element.scrollIntoView({ block: "center", inline: "center" });
  }
}

// A group's buttons are made once it opens, some at a time.
function groupOf(title, entries) {
  const group = element("details");
  const summary = group.appendChild(element("summary"));
  summary.append(element("b", entries.length), element("span", title));
  const more = element("button", "more\u2026");
  let made = 0;
  function makeUpTo(end) {
    for (; made < Math.min(end, entries.length); ++made) {
      const entry = entries[made];
      entry.button = group.appendChild(element("button", entry.label || "(no name)"));
      if (entry.hue !== undefined) entry.button.prepend(swatch(entry.hue));
      entry.button.onclick = () => choose(entry);
    }
    if (made < entries.length) group.append(more);
    else more.remove();
  }
  more.onclick = () => makeUpTo(made + ENTRIES_AT_ONCE);
  summary.onclick = (event) => {
    if (group.open) return;
    event.preventDefault();
    choose(entries[0]);
  };
  entries.forEach((entry, i) => {
    entry.reveal = () => {
      for (const other of byId("list").querySelectorAll("[open]")) other.open = false;
      group.open = true;
      makeUpTo(Math.max(i + 1, ENTRIES_AT_ONCE));
      entry.button.setAttribute("aria-current", "true");
      entry.button.scrollIntoView({ block: "nearest" });
    };
  });
  return group;
}

// A vertex must have every word.
function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  matches = words.length > 0 ? (vertex) => words.every((word) => vertex.words.includes(word)) : null;
  const groups = view.groups
    .map(({ title, entries }) => ({ title, entries: entries.filter((entry) => !matches || entry.vertices.some(matches)) }))
    .filter(({ entries }) => entries.length > 0);
  listed = groups.flatMap(({ entries }) => entries);
  byId("list").replaceChildren();
  for (const { title, entries } of groups) byId("list").append(groupOf(title, entries));
  byId("count").textContent = view.count(listed.length, matches);
  choose(listed.includes(current) ? current : listed[0]);
}

function step(by) {
  const entry = listed[listed.indexOf(current) + by];
  if (entry) choose(entry);
}

document.title = byId("title").textContent = view.title;
for (const { text, hue, tip = "" } of view.facts) byId("facts").appendChild(tint(element("span", text), hue)).title = tip;
for (const { text, hue, className } of view.legend) byId("legend").appendChild(element("span", text)).prepend(swatch(hue, className));

byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("smaller").onclick = () => setZoom(zoom / 1.25);
byId("larger").onclick = () => setZoom(zoom * 1.25);
byId("fit").onclick = () => setZoom(fittingZoom());

let typing;
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, 150);
};
document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const keys = event.target === byId("search") ? { Enter: "next" } : { j: "next", k: "previous", "+": "larger", "-": "smaller", "/": "search" };
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  byId(keys[event.key])[event.key === "/" ? "select" : "click"]();
};
search();
