// The edge between passing and failing, from searches over two axes.

function edgeChart(name, members) {
  const {axis, second_axis: second} = members[0].params;
  const limitOf = c => c.params.broken_limit ?? (c.row.safe_up_to === c.row.searched_up_to ? 'the end of the range' : 'a failure');
  const pointOf = c => ({
    x: c.params.at, y: c.row.safe_up_to, failed: c.row.safe_up_to === undefined,
    label: `${second} ${commas(c.params.at)}: ${c.message ?? `safe up to ${commas(c.row.safe_up_to ?? 0)}, then ${limitOf(c)}`}`,
  });
  const limits = distinct(members.map(limitOf));
  const lines = [...groupBy(members, c => `${c.input.index} ${limitOf(c)}`).values()].map(own => ({
    label: [overlaid && own[0].input.label, limitOf(own[0])].filter(Boolean).join(', '),
    colour: overlaid ? own[0].input.index : limits.indexOf(limitOf(own[0])),
    dash: overlaid ? limits.indexOf(limitOf(own[0])) : 0,
    radius: overlaid && own[0].input.index === 0 ? 4.5 : 3,
    points: own.map(pointOf).sort((a, b) => a.x - b.x),
  }));
  return chart({
    title: `Largest safe ${axis}: ${name}`, lines, legend: legend(lines, anyFails(members)),
    x: {title: second, log: true, ticks: valuesOf(members, 'at'), format: size},
    y: {log: true, format: size, labelWidth: 84, height: 280},
  });
}

function edgesCard() {
  const traced = families(cases.filter(c => c.params.second_axis), () => ['at']);
  return traced.length > 0 && card('edges', 'Edges', null,
      fewAtATime(html('div'), traced, 4, ([name, members]) => edgeChart(name, members) ?? []));
}
