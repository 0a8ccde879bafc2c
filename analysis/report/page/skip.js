// What skip-softmax buys and what it costs, against the share of tiles that it really skipped.

/** One line for each family and input that has a skipping case. The dense case, if there is one, starts it. */
function skipLines() {
  const skips = c => c.skippedShare !== undefined;
  const sets = families(cases.filter(c => c.time), () => ['skip']).filter(([, members]) => members.some(skips));
  return sets.flatMap(([name, members], index) => [...groupBy(members, c => c.input)].map(([input, own]) => ({
    dense: own.find(c => c.params.skip === 0),
    members: own.filter(c => skips(c) || c.params.skip === 0).sort((a, b) => a.params.skip - b.params.skip),
    label: overlaid ? `${input.label}, ${name}` : name,
    colour: overlaid ? input.index : index,
    dash: overlaid ? index : 0,
  }))).filter(line => line.members.some(skips)).slice(0, MAX_LINES);
}

function skipCard() {
  const lines = skipLines();
  const synthetic = lines.some(line => line.members.some(c => c.params.inputs === 'sparse'));
  const times = ratio => `${digits(ratio)}×`;
  const plot = (title, valueOf, format, limits) => chart({
    title, limits, x: {title: 'tiles skipped', format: percent}, y: {format},
    lines: lines.map(line => ({
      ...line,
      points: line.members.map(c => ({c, x: c.skippedShare ?? 0, y: valueOf(c, line)})).filter(({y}) => Number.isFinite(y))
          .map(({c, x, y}) => ({x, y, label: `${c.name}: ${format(y)} at ${percent(x)} skipped`})),
    })),
  });
  return lines.length > 0 && card('skip', synthetic ? 'Skip-softmax, on synthetic sparse inputs' : 'Skip-softmax', null,
      html('div', {class: 'grid'},
          plot('Speed-up over the dense kernel', (c, {dense}) => dense?.time / c.time, times, [{y: 1, label: ''}]),
          plot('Error against dense attention', c => c.skipError, percent)),
      legend(lines, false));
}
