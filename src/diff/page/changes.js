// The view of `regraft diff`. Its data has the `paths` and `graphs` of both models, the `pairs` {a, b, changed} of
// vertices that stand for each other, the `regions` {summary, place, vertices}, and the report: `structure`, `agree`,
// `results` and `notes`.

function changesView(data) {
  const HUES = { removed: "var(--removed)", added: "var(--added)", changed: "var(--changed)" };
  const graphs = data.graphs.map(link);
  for (const { a, b, changed } of data.pairs) {
    Object.assign(graphs[0][a], { partner: graphs[1][b], changed });
    Object.assign(graphs[1][b], { partner: graphs[0][a], changed });
  }
  const entries = data.regions.map((region) => {
    const sides = region.vertices.map((ids, side) => ids.map((id) => graphs[side][id]));
    const summary = region.summary.replace(" -> ", " \u2192 ").replace(/\b(\d+) /g, "$1\u00a0");
    const entry = { label: region.place, vertices: sides.flat(), summary, scene: () => sceneOf(summary, sides) };
    for (const vertex of entry.vertices) vertex.entry = entry;
    return entry;
  });

  function remarksOn(vertex) {
    const keys = (vertex.changed ?? []).filter((key) => key === "operands" || Object.hasOwn(vertex.details, key));
    function spell(key) {
      if (key === "operands") return "other operands";
      const text = vertex.details[key];
      return cutEnd(text === vertex.partner.details[key] ? `${key}: other values` : `${key} = ${text}`, 38);
    }
    return keys.slice(0, 3).map(spell).concat(keys.length > 3 ? [`and ${keys.length - 3} more`] : []);
  }

  // Both sides show the same unchanged surroundings.
  function sceneOf(heading, sides) {
    const cores = sides.map((vertices) => new Set(vertices));
    const shown = sides.map((vertices) => new Set(vertices));
    for (const side of [0, 1]) {
      for (const other of sides[side].flatMap((vertex) => neighbours(vertex, cores[side]))) {
        shown[side].add(other);
        if (other.partner && !other.entry) shown[1 - side].add(other.partner);
      }
    }
    const panes = [0, 1].map((side) => {
      const boxes = [...shown[side]].sort((a, b) => a.id - b.id).map((vertex) => {
        const hue = vertex.entry && HUES[vertex.partner ? "changed" : side === 0 ? "removed" : "added"];
        const isCore = cores[side].has(vertex);
        return { vertex, hue, isCore, remarks: isCore ? remarksOn(vertex) : [], elsewhere: !isCore && vertex.entry };
      });
      return { caption: `${side === 0 ? "Before (A)" : "After (B)"}: ${fileName(data.paths[side])}`, boxes };
    });
    return { heading, panes };
  }

  const [verdict, largest, ...runs] = data.results;
  const unchanged = graphs[0].filter((vertex) => !vertex.entry);
  return {
    title: data.paths.map(fileName).join(" \u2192 "),
    facts: [
      { text: verdict, hue: data.agree === null ? HUES.changed : data.agree ? HUES.added : HUES.removed },
      { text: data.structure },
      ...(largest ? [{ text: largest, tip: runs.join("\n") }] : []),
      ...data.notes.map((note) => ({ text: `Note: ${note}` })),
    ],
    legend: [
      ...Object.entries(HUES).map(([text, hue]) => ({ text, hue })),
      { text: "unchanged" },
      { text: "in another region", className: "elsewhere" },
    ],
    groups: groupBy(entries, (entry) => entry.summary)
      .sort((a, b) => b.length - a.length)
      .map((group) => ({ title: group[0].summary, entries: group })),
    empty: "The structure and the weights are the same.",
    count(found, matches) {
      if (!matches) return counted(found, "region");
      const others = unchanged.filter((vertex) => matches(vertex) || matches(vertex.partner)).length;
      return `${found} of ${counted(entries.length, "region")}` + (others > 0 ? `; also ${counted(others, "unchanged node")}` : "");
    },
    describe: (vertex) => (vertex.changed?.length ? [["changed", vertex.changed.join(", ")]] : []),
  };
}
