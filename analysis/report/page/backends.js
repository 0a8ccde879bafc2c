// Which backend is the fastest for each shape.

function backendTable(input) {
  const own = input.cases.filter(c => c.params.backend !== undefined);
  const backends = distinct(own.map(c => c.params.backend));
  const [baseline] = backends;
  const shapes = [...groupBy(own, c => familyOf(c, ['backend', 'backend_file']))].map(([name, members]) => {
    const ranking = members.filter(c => c.status === 'ok' && c.time).sort((a, b) => a.time - b.time);
    const timeOf = isWanted => ranking.find(c => isWanted(c.params.backend))?.time;
    return {name, members, winner: ranking[0], ratio: timeOf(b => b === baseline) / timeOf(b => b !== baseline)};
  }).filter(({members, winner}) => members.length > 1 && winner);
  if (!shapes.length) return null;

  const cell = ({members, winner}, backend) => {
    const c = members.find(member => member.params.backend === backend);
    return html('td', {class: c === winner ? 'good' : c?.failed && 'bad', title: c?.message},
        c && (c.status === 'ok' && c.time ? duration(c.time) : c.status));
  };
  const line = shape => html('tr', {}, html('th', {}, html('code', {}, shape.name)),
      backends.map(backend => cell(shape, backend)), html('td', {}, shape.winner.params.backend),
      html('td', {}, shape.ratio && shape.ratio.toFixed(3)));
  const means = [...groupBy(shapes.filter(shape => shape.ratio), shape => shape.winner.params.op)].map(([op, rated]) =>
      `${op} ${Math.exp(rated.reduce((sum, {ratio}) => sum + Math.log(ratio), 0) / rated.length).toFixed(3)}`);
  const table = html('table', {class: 'map'},
      html('tr', {}, ['Shape', ...backends, 'Winner', `${baseline} / best other`].map(text => html('th', {}, text))));
  return html('div', {class: 'scroll'}, html('h3', {}, inputLabel(input)),
      means.length > 0 && faint(`Time of ${baseline} over the best of the others, as a geometric mean: ${means.join(', ')}.`),
      fewAtATime(table, shapes, 40, line, button => html('tr', {}, html('td', {}, button))));
}

function backendsCard() {
  const tables = inputs.map(backendTable).filter(Boolean);
  return tables.length > 0 && card('backends', 'The fastest backend', null, tables);
}
