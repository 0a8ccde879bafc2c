// How time, memory and the outcome move along the axes.

const MAX_LINES = 16;

/** One line for each input and each setting of the axes that are not along x. Lone points that pass are left out. */
function linesOf(members, axis) {
  const others = members[0].axes.filter(other => other !== axis && valuesOf(members, other).length > 1);
  const settingOf = c => others.map(other => `${other} ${size(c.params[other] ?? 0)}`).join(', ');
  const all = [...groupBy(members, settingOf).values()];
  const isLine = own => valuesOf(own, axis).length > 1;
  const shown = all.some(isLine) ? all.filter(own => isLine(own) || anyFails(own)).flat() : members;
  const settings = distinct(shown.map(settingOf));
  const lines = [...groupBy(shown, c => `${settings.indexOf(settingOf(c))} ${c.input.index}`).values()].map(own => {
    const {input} = own[0];
    const setting = settings.indexOf(settingOf(own[0]));
    return {
      setting,
      members: own.sort((a, b) => a.params[axis] - b.params[axis]),
      label: [overlaid && input.label, settings[setting]].filter(Boolean).join(', '),
      colour: overlaid ? input.index : setting,
      dash: overlaid ? setting : Math.floor(setting / 8),
      radius: overlaid && input.index === 0 ? 4.5 : 3,
    };
  });
  return lines.sort((a, b) => a.setting - b.setting);
}

function sharedMemoryChart(lines, x) {
  const asked = (c, kernel) => Math.max(...c.launches.filter(launch => launch.kernel === kernel).map(sharedBytes));
  const members = lines.flatMap(line => line.members);
  const kernels = distinct(members.flatMap(c => c.launches.filter(sharedBytes).map(launch => launch.kernel)));
  const optIns = distinct(members.map(c => c.input.facts.gpu?.shared_opt_in_bytes).filter(Boolean));
  const pointsOf = (line, kernel) => line.members.filter(c => asked(c, kernel) >= 0).map(c => ({
    x: c.params[x.title],
    y: asked(c, kernel) / 1024,
    failed: c.launches.some(launch => launch.kernel === kernel && (launch.error || launch.broken_limit)),
    label: `${c.name}: ${kernel} asks for ${commas(asked(c, kernel))} B`,
  }));
  return chart({
    title: 'Shared memory of each kernel', x, y: {format: value => `${value} KiB`},
    lines: kernels.flatMap(kernel => lines.map(line => ({...line, points: pointsOf(line, kernel)}))),
    limits: [{y: DEFAULT_SHARED_BYTES / 1024, label: 'default limit'}, ...optIns.map(limit => ({y: limit / 1024, label: 'with opt-in'}))],
  });
}

/** `chartsOf` gets `plot`, which draws one metric along the axis. */
function sweepCharts(members, axis, chartsOf) {
  const all = linesOf(members, axis);
  const lines = all.slice(0, MAX_LINES);
  const x = {title: axis, log: true, ticks: valuesOf(lines.flatMap(line => line.members), axis), format: size};
  const plot = (key, log, labelWidth) => {
    const {title, value, show: format} = metric(key);
    const pointOf = c => ({
      x: c.params[axis], y: value(c), failed: c.failed,
      label: `${c.name}: ${c.message ?? (value(c) === undefined ? c.status : format(value(c)))}`,
    });
    const pointsOf = line => line.members.filter(c => c.failed || value(c) !== undefined).map(pointOf);
    return chart({title, x, y: {format, log, labelWidth}, lines: lines.map(line => ({...line, points: pointsOf(line)}))});
  };
  return [
    html('div', {class: 'grid'}, chartsOf({plot, members, lines, x})),
    legend(lines, anyFails(members)),
    all.length > lines.length && faint(`The first ${lines.length} of ${all.length} lines. The table has every case.`),
  ];
}

/** A menu of each family of `among` and each axis along which it varies. */
function sweepCard(id, title, among, chartsOf) {
  const sweeps = families(among.filter(c => c.axes.length > 0), c => c.axes).flatMap(([name, members]) =>
      members[0].axes.filter(axis => members.every(c => c.axes.includes(axis)))
          .map(axis => ({name, members, axis, steps: valuesOf(members, axis).length}))
          .filter(({steps}) => steps > 1))
      .sort((a, b) => anyFails(b.members) - anyFails(a.members) || b.steps - a.steps);
  if (!sweeps.length) return null;
  const body = html('div');
  const show = index => fill(body, sweepCharts(sweeps[index].members, sweeps[index].axis, chartsOf));
  show(0);
  return card(id, title, menu('Show', sweeps.map(({name, axis}) => `${name}, by ${axis}`), show), body);
}

const kernelsCard = () => sweepCard('sweeps', 'Sweeps', cases, ({plot, members, lines, x}) => [
  plot('time', true),
  members.some(c => c.ceiling?.bound === 'compute') ? plot('flops_per_second', false, 78) : plot('bytes_per_second', false),
  plot('workspace_peak_bytes', true),
  sharedMemoryChart(lines, x),
]);

function tpotCard() {
  const tokens = cases.filter(c => c.params.op === 'tpot' && c.input.facts.mode === 'measured');
  return sweepCard('tpot', 'Time per output token', tokens, ({plot}) =>
      [plot('tpot_ms', true), plot('attention_share', false), plot('ttft_ms', true)]);
}

function outcomeMap(input, members) {
  const cell = (batch, beams) => {
    const c = members.find(m => m.input === input && m.params.batch === batch && m.params.beams === beams);
    if (!c) return html('td');
    return html('td', {class: toneOf(c), title: c.message ?? c.status}, c.failed ? '✕ failed' : c.time ? duration(c.time) : c.status);
  };
  const batches = valuesOf(members, 'batch');
  return html('div', {class: 'scroll'}, html('h3', {}, inputLabel(input)), html('table', {class: 'map'},
      html('tr', {}, html('th', {}, 'batch'), batches.map(batch => html('th', {}, size(batch)))),
      valuesOf(members, 'beams').map(beams => html('tr', {},
          html('th', {}, `${beams} ${beams === 1 ? 'beam' : 'beams'}`), batches.map(batch => cell(batch, beams))))));
}

function mapCard() {
  const axes = ['batch', 'beams'];
  const spread = members => axes.filter(axis => valuesOf(members, axis).length > 1).length;
  const maps = families(cases.filter(c => axes.every(axis => c.axes.includes(axis))), () => axes)
      .filter(([, members]) => spread(members) > 0)
      .sort(([, a], [, b]) => anyFails(b) - anyFails(a) || spread(b) - spread(a));
  if (!maps.length) return null;
  const body = html('div', {class: 'grid'});
  const show = index => {
    const [, members] = maps[index];
    fill(body, distinct(members.map(c => c.input)).map(input => outcomeMap(input, members)));
  };
  show(0);
  return card('map', 'Batch and beams', menu('Show', maps.map(([name]) => name), show), body);
}

function rooflineCard() {
  const rated = cases.filter(c => c.flops > 0 && c.bandwidth > 0);
  if (!rated.length) return null;
  const keyOf = c => overlaid ? c.input.label : c.params.op;
  const lines = [...groupBy(rated, keyOf)].map(([label, members], index) => ({
    label, scatter: true,
    colour: overlaid ? members[0].input.index : index,
    radius: overlaid && members[0].input.index === 0 ? 4.5 : 3,
    points: members.map(c => ({x: c.flops / c.bandwidth, y: c.flops, label: `${c.name}: ${flopRate(c.flops)}, ${byteRate(c.bandwidth)}`})),
  }));
  const intensities = rated.map(c => c.flops / c.bandwidth).sort(ascending);
  const measured = inputs.filter(({facts}) => facts.ceilings?.read_bytes_per_second > 0 && facts.ceilings.flops_per_second > 0);
  const limits = [...groupBy(measured, ({facts}) => facts.gpu?.name).values()].map(([{facts}]) => {
    const {read_bytes_per_second: read, flops_per_second: peak} = facts.ceilings;
    const ridge = peak / read;
    const corners = [Math.min(intensities[0], ridge / 4), ridge, Math.max(intensities.at(-1), ridge * 4)];
    return {y: peak, label: `${byteRate(read)}, ${flopRate(peak)}`, corners: corners.map(x => ({x, y: Math.min(peak, x * read)}))};
  });
  return card('roofline', 'Roofline', null, chart({
    title: limits.length ? 'Each case under the ceilings measured in its run' : 'Each case\'s rate',
    x: {title: 'FLOP for each byte that must move', log: true, format: digits},
    y: {log: true, format: flopRate, labelWidth: 84, height: 300},
    lines, limits, legend: legend(lines, false),
  }));
}
