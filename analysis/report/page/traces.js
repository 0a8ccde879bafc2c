// A replayed request trace: what its steps were planned to need, and the times of those that were measured.

function traceCharts(members) {
  const x = {title: 'step', format: commas};
  const styleOf = (c, index) => ({
    colour: index, label: members.length > 1 && [overlaid && c.input.label, c.params.backend].filter(Boolean).join(', '),
  });
  const pointsOf = (c, key, format) => c.row.headroom.trace.steps.map(step => ({
    x: step.step, y: step[key], failed: step.status !== 'ok' && step.status !== 'skipped',
    label: `step ${commas(step.step)}: ${step[key] === undefined ? step.status : format(step[key])}`,
  })).filter(point => point.failed || point.y !== undefined);
  const plannedLine = (c, index, key) => {
    const {plans, step_count: steps} = c.row.headroom.trace;
    // A stretch in which no step has a plan is a gap in the line.
    const points = (plans?.[key] ?? []).flatMap((y, i) =>
        [i, i + 1].map(edge => ({x: Math.min(edge * plans.steps_per_point, steps), y: y ?? undefined})));
    return {colour: index, radius: 0, points};
  };
  const plot = (title, format, planKey, stepKey, limits = []) => chart({
    title, x, y: {format}, limits,
    lines: members.flatMap((c, index) => [
      plannedLine(c, index, planKey), {colour: index, scatter: true, points: stepKey ? pointsOf(c, stepKey, format) : []}]),
  });
  const quantiles = members.length > 1 ? [] : [['median', 'token_median_us'], ['99th percentile', 'token_p99_us']]
      .map(([label, key]) => ({label, y: members[0].row[key]})).filter(limit => limit.y);
  return [
    html('div', {class: 'grid'},
        plot('Time of a measured step', duration, null, 'time_us', quantiles),
        plot('Workspace', bytes, 'workspace_bytes', 'workspace_bytes'),
        plot('Most shared memory in a launch', bytes, 'shared_bytes'),
        plot('Blocks in the largest grid', commas, 'grid_blocks', 'grid_blocks'),
        plot('KV cache of one layer', bytes, 'cache_bytes')),
    legend(members.map((c, index) => ({...styleOf(c, index), scatter: true})), anyFails(members)),
  ];
}

function traceSummary(c) {
  const {request_count: requests, step_count: steps, steps: listed} = c.row.headroom.trace;
  const stop = listed.find(step => step.roles.includes('first_failure')) ?? listed.find(step => step.roles.includes('first_skip'));
  const times = c.row.token_p99_us && ` One layer's attention for each output token: median ${
    duration(c.row.token_median_us)}, 99th percentile ${duration(c.row.token_p99_us)}.`;
  return [
    html('p', {}, inputLabel(c.input), overlaid && ', ', html('b', {}, c.params.backend),
        `: ${commas(requests)} requests in ${commas(steps)} steps.`, times),
    stop && html('details', {}, html('summary', {class: c.failed && 'objection'}, c.message),
        html('pre', {}, `--requests ${stop.requests}`)),
  ];
}

function tracesCard() {
  const traces = families(cases.filter(c => c.row.headroom.trace), () => ['backend']);
  const draw = ([name, members]) =>
      html('div', {class: 'workspace'}, html('code', {}, name), members.map(traceSummary), traceCharts(members));
  return traces.length > 0 && card('traces', 'Request traces',
      html('span', {class: 'faint'}, 'lines are the plans of every step, and dots are single steps'),
      fewAtATime(html('div'), traces, 4, draw, button => html('p', {}, button)));
}
