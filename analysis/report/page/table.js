// Every case, and what its workspace is made of.

const regionNames = distinct(cases.flatMap(c => c.regions.map(region => region.name)));

function regionBar(c) {
  const index = region => regionNames.indexOf(region.name);
  const written = region => region.written_bytes === undefined ? '' : `, ${bytes(region.written_bytes)} written`;
  return c.regions.length > 0 && [
    html('div', {class: 'regions'}, c.regions.map(region =>
        html('span', {title: region.name, style: `flex: ${Number(region.bytes)} 1 0; background: ${colour(index(region))}`}))),
    html('div', {class: 'legend'}, c.regions.map(region =>
        html('span', {}, swatch(index(region)), `${region.name} ${bytes(region.bytes)}${written(region)}`))),
  ];
}

function workspaceCard() {
  const largest = cases.filter(c => c.regions.length > 0 && c.workspace > 0).sort((a, b) => b.workspace - a.workspace);
  const draw = c => html('div', {class: 'workspace'}, html('b', {}, bytes(c.workspace)), ' ', html('code', {}, c.name),
      overlaid && html('span', {class: 'faint'}, ` in ${c.input.label}`), regionBar(c));
  return largest.length > 0 && card('workspaces', 'Workspaces by region', html('span', {class: 'faint'}, 'largest first'),
      fewAtATime(html('div'), largest, 5, draw, button => html('p', {}, button)));
}

const describeLaunch = launch => html('p', {}, html('code', {}, launch.kernel), html('span', {class: 'faint'}, [
  ` ${commas(launch.count)} × grid ${launch.grid.join('×')}, block ${launch.block.join('×')}`,
  `shared ${commas(launch.static_shared_bytes)} + ${commas(launch.dynamic_shared_bytes)} of ${commas(launch.shared_limit_bytes)} B`,
  launch.registers && `${launch.registers} registers`,
  launch.gpu_time_us && duration(launch.gpu_time_us),
  launch.error,
].filter(Boolean).join(', ')));

const caseDetail = c => [
  c.message && html('p', {class: c.failed && 'objection'}, c.message),
  c.notes.map(faint), c.launches.map(describeLaunch), regionBar(c), commandLines(c.commands),
];

const COLUMNS = [
  {title: 'Case', kind: 'name', value: c => c.name, show: name => html('code', {}, name)},
  {title: 'Input', value: c => overlaid ? c.input.label : undefined, show: (_, c) => inputLabel(c.input)},
  {title: 'Status', value: c => c.status, show: (status, c) => tag(status, toneOf(c))},
  ...['time', 'bytes_per_second', 'flops_per_second'].map(metric),
  {title: 'Of ceiling', kind: 'number', value: c => c.ceiling?.share ?? undefined, show: percent},
  metric('workspace_peak_bytes'),
  {title: 'Shared used', kind: 'number', value: c => c.fullest && sharedShare(c.fullest), show: percent},
].filter(column => cases.some(c => column.value(c) !== undefined));

function tableCard() {
  const collator = new Intl.Collator('en', {numeric: true});
  const table = html('table', {class: 'list'});
  const count = html('span', {class: 'faint'});
  const wideRow = (...content) => html('tr', {}, html('td', {class: 'detail', colspan: COLUMNS.length}, content));
  const inNaturalOrder = [...groupBy(cases, c => c.name).values()].flat();
  let words = [];
  let order = {};

  function drawRow(c) {
    let detail;
    const toggle = () => {
      if (detail?.isConnected) detail.remove();
      else row.after(detail = wideRow(caseDetail(c)));
    };
    const row = html('tr', {class: 'case', tabindex: 0, click: toggle, keydown: event => event.key === 'Enter' && toggle()},
        COLUMNS.map(({kind, value, show}) => html('td', {class: kind}, value(c) !== undefined && show(value(c), c))));
    return row;
  }

  function compare(a, b) {
    const [x, y] = [order.column.value(a), order.column.value(b)];
    if (x === undefined || y === undefined) return (x === undefined) - (y === undefined);
    return order.sign * (typeof x === 'number' ? x - y : collator.compare(x, y));
  }

  function heading(column) {
    const sign = order.column === column ? order.sign : 0;
    const sort = () => {
      order = {column, sign: sign ? -sign : column.kind === 'number' ? -1 : 1};
      draw();
    };
    return html('th', {class: column.kind, title: column.hint, 'aria-sort': ['descending', 'none', 'ascending'][sign + 1]},
        html('button', {click: sort}, column.title, [' ↓', '', ' ↑'][sign + 1]));
  }

  function draw() {
    const textOf = c => [c.name, c.status, c.input.label, ...c.launches.map(launch => launch.kernel)].join(' ').toLowerCase();
    const shown = inNaturalOrder.filter(c => words.every(word => textOf(c).includes(word)));
    if (order.column) shown.sort(compare);
    fill(count, `${commas(shown.length)} of ${commas(cases.length)}; a row opens to its launches and commands`);
    fill(table, html('thead', {}, html('tr', {}, COLUMNS.map(heading))), fewAtATime(html('tbody'), shown, 40, drawRow, wideRow));
  }

  const filter = html('input', {
    type: 'search', placeholder: 'Filter by name, status or kernel', 'aria-label': 'Filter',
    input: event => {
      words = event.target.value.toLowerCase().split(/\s+/);
      draw();
    },
  });
  draw();
  return card('cases', 'All cases', [filter, count], html('div', {class: 'scroll'}, table));
}
