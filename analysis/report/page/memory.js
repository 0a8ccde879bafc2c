// A recorded run's memory over time, and the owners of its peak.

function memoryChart(c) {
  const {sample_us: step, allocated_bytes: allocated, tensor_bytes: tensors} = c.row.headroom.memory_timeline;
  const lineOf = (label, levels, index) => ({
    label, colour: index, radius: 0,
    points: levels.flatMap((y, i) => [i, i + 1].map(edge => ({x: edge * step, y}))),
  });
  const lines = [lineOf('taken from the driver', allocated, 0), ...tensors ? [lineOf('tensors', tensors, 1)] : []];
  return chart({
    title: overlaid ? c.input.label : c.input.facts.command ?? c.name, lines, legend: legend(lines, false),
    x: {title: 'time since the first allocation', format: time => time === 0 ? '0' : duration(time)},
    y: {format: bytes, height: 240},
  });
}

function frameText({function: name, file, line, object, offset}) {
  const place = file ? `${file}:${line}` : `${object}+0x${Number(offset).toString(16)}`;
  return name ? `${place} in ${name}` : place;
}

function ownersTable(owners) {
  const siteOf = ({site, stack}) => stack
      ? html('details', {}, html('summary', {}, site), stack.map(frame => html('div', {}, html('code', {}, frameText(frame)))))
      : faint('no stack was taken');
  const number = (kind, text) => html(kind, {class: 'number'}, text);
  return html('div', {class: 'scroll'}, html('table', {class: 'list'},
      html('tr', {}, number('th', 'At the peak'), number('th', 'Blocks'), html('th', {}, 'Allocated at')),
      owners.map(owner => html('tr', {}, number('td', bytes(owner.bytes)), number('td', commas(owner.count)),
          html('td', {class: 'name', style: 'width: 100%'}, siteOf(owner))))));
}

function memoryCard() {
  const runs = cases.filter(c => c.row.headroom.memory_timeline);
  return runs.length > 0 && card('memory', 'Memory over time', null, runs.map(c => {
    const {pool, peak_owners: owners} = c.row.headroom;
    return html('div', {class: 'workspace'}, memoryChart(c),
        pool && faint(`The peak is a pool that ${pool} took, and not what its arrays need.`), owners && ownersTable(owners));
  }));
}
