// The view of `regraft partition`. Its data has the model's `path` and `graph`, the `target`, the `regions`
// {name, members: [{vertex, composite}]}, the nodes `left_out` {vertex, reason, group}, and `notes`.

function placementView(data) {
  // A large graph is drawn a stretch at a time, since layout takes more than linear time.
  const LARGEST_PART = 90;
  const LEFT_OUT = "var(--removed)";
  const graph = link(data.graph);
  const nodes = graph.filter((vertex) => vertex.is_node);
  const partCount = Math.ceil(nodes.length / LARGEST_PART);
  const parts = Array.from({ length: partCount }, () => []);
  nodes.forEach((vertex, i) => parts[(vertex.part = Math.floor((i * partCount) / nodes.length))].push(vertex));

  function sceneOf(part) {
    const core = new Set(parts[part]);
    const shown = new Set([...core, ...parts[part].flatMap((vertex) => neighbours(vertex, core))]);
    const boxes = [...shown].sort((a, b) => a.id - b.id).map((vertex) => {
      const isCore = core.has(vertex);
      const remarks = !isCore ? [] : vertex.reason ? wrap(vertex.reason) : vertex.region ? [cutEnd(vertex.region)] : [];
      return { vertex, hue: vertex.hue, isCore, remarks, elsewhere: !isCore && vertex.entry };
    });
    return {
      heading: partCount === 1 ? "The whole graph" : `Part ${part + 1} of ${partCount} of the graph`,
      panes: [{ boxes }],
    };
  }

  function entryOf(label, vertices, isPointer) {
    const entry = { label, vertices, isPointer, scene: (focus) => sceneOf(focus.part) };
    for (const vertex of vertices) vertex.entry ??= entry;
    return entry;
  }

  const regions = data.regions.map(({ name, members }, i) => {
    // Steps of the golden ratio keep neighbours apart, and the range leaves red to what is left out.
    const hue = Math.round(60 + ((0.6 + i * 0.618) % 1) * 240);
    const vertices = members.map(({ vertex, composite }) => Object.assign(graph[vertex], { hue, composite, region: name }));
    for (const vertex of vertices) vertex.words += `\n${name}\n${vertex.composite}`.toLowerCase();
    return { ...entryOf(`${name}: ${counted(vertices.length, "node")}`, vertices, true), hue };
  });
  const leftOut = data.left_out.map(({ vertex: id, reason, group }) => {
    const vertex = Object.assign(graph[id], { hue: LEFT_OUT, reason });
    vertex.words += `\n${reason}`.toLowerCase();
    return Object.assign(entryOf(vertex.name, [vertex], true), { title: group.endsWith(` ${vertex.op}`) ? group : `${vertex.op}: ${group}` });
  });
  const placed = regions.reduce((sum, region) => sum + region.vertices.length, 0);
  const stretches = parts.map((part, i) => entryOf(`${i + 1}: from ${part[0].name}`, part, false));

  return {
    title: `${fileName(data.path)} on ${fileName(data.target)}`,
    facts: [
      { text: `${counted(regions.length, "region")} with ${counted(placed, "node")}`, hue: placed > 0 ? "var(--added)" : undefined },
      { text: `${counted(leftOut.length, "node")} left out`, hue: leftOut.length > 0 ? LEFT_OUT : undefined },
      ...data.notes.map((text) => ({ text })),
    ],
    legend: [
      { text: "in a region, each in its colour", hue: regions[0]?.hue ?? 200 },
      { text: "left out", hue: LEFT_OUT },
      { text: "in another part", className: "elsewhere" },
    ],
    groups: [
      { title: "Regions", entries: regions.filter((region) => region.vertices.length > 0) },
      ...groupBy(leftOut, (entry) => entry.title)
        .sort((a, b) => b.length - a.length)
        .map((entries) => ({ title: entries[0].title, entries })),
      { title: "Parts of the graph", entries: stretches.length > 1 || placed + leftOut.length === 0 ? stretches : [] },
    ],
    empty: "The graph has no nodes.",
    count: (_, matches) => (matches ? `${nodes.filter(matches).length} of ` : "") + counted(nodes.length, "node"),
    describe: (vertex) => ["region", "composite", "reason"].filter((key) => vertex[key]).map((key) => [key, vertex[key]]),
  };
}
