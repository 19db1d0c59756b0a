// The length of each step over the run, with the windows marked.

/**
 * A step that is this many times the usual one runs off the chart, or it would flatten the rest.
 */
const OUTLIER_FACTOR = 3;
const STEP_LABELS = 6;

/** @param {StepPoint} point */
function stepsName({first_step: first, last_step: last}) {
    return first === last ? `Step ${grouped(first)}` :
                            `Steps ${grouped(first)} to ${grouped(last)}`;
}

/** @param {number} ns since 1970 */
function utcTime(ns) {
    return `${new Date(ns / 1e6).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

/**
 * @param {ReportWindow} window
 * @param {StepSeries} series
 * @param {StepPoint} point
 */
function windowCovers(window, series, point) {
    return window.role === series.role && window.phase === series.phase &&
        (window.first_step ?? Infinity) <= point.last_step &&
        (window.last_step ?? -1) >= point.first_step;
}

/** @param {StepPoint[]} points */
function stepScale(points) {
    const means = points.map(point => point.mean_ns).sort((a, b) => a - b);
    const usual = means[Math.floor((means.length - 1) * 0.75)];
    const highest =
        Math.min(Math.max(...points.map(point => point.max_ns)), OUTLIER_FACTOR * usual);
    const interval = roundInterval(highest / 4);
    return {interval, top: Math.max(Math.ceil(highest / interval), 1) * interval};
}

/**
 * @param {StepPoint} point
 * @param {number} top
 * @param {ReportWindow|undefined} window that it is in
 */
function stepColumn(point, top, window) {
    const [mean, spread] = [element('i', 'mean'), element('i', 'spread')];
    mean.style.height = extent(Math.min(point.mean_ns, top), top);
    spread.style.height = extent(Math.min(point.max_ns, top), top);
    const label = `${stepsName(point)}: ${duration(point.mean_ns)}`;
    const column = element('div', {role: 'img', 'aria-label': label}, spread, mean);
    column.classList.toggle('captured', !!window);
    column.classList.toggle('clipped', point.max_ns > top);
    const varies = point.max_ns > point.min_ns;
    return withTooltip(
        column,
        () =>
            [tooltipTitle(stepsName(point)),
             facts([
                 [varies ? 'Mean' : 'Time', duration(point.mean_ns)],
                 ['Range', varies && `${duration(point.min_ns)} to ${duration(point.max_ns)}`],
                 ['Began', point.start_ns !== null && utcTime(point.start_ns)],
                 ['Window', window?.title],
             ]),
    ]);
}

/**
 * @param {StepSeries} series
 * @param {ReportWindow[]} windows
 * @param {ReportWindow|undefined} current
 * @param {(window: ReportWindow) => void} choose
 */
function stepChart(series, windows, current, choose) {
    const {points} = series, {interval, top} = stepScale(points);
    // The first point may be a rollup of most of the run.
    const labelEvery =
        roundInterval((points[points.length - 1].last_step - points[0].last_step) / STEP_LABELS);
    const columns = points.map((point, i) => {
        const covering = windows.filter(window => windowCovers(window, series, point));
        const window = covering.find(window => window === current) ?? covering[0];
        const column = stepColumn(point, top, window);
        column.classList.toggle('current', !!window && window === current);
        column.classList.toggle(
            'changed', series.changes.some(change => change.step === point.first_step));
        if (window && window !== current) column.addEventListener('click', () => choose(window));
        const label = i === 0 ? point.first_step : point.last_step - point.last_step % labelEvery;
        if (label >= point.first_step) column.append(element('span', '', grouped(label)));
        return column;
    });
    const levels = Array.from({length: Math.round(top / interval) + 1}, (_, i) => {
        const level =
            element('div', 'level', element('span', '', moment(i * interval, interval, top)));
        level.style.bottom = extent(i * interval, top);
        return level;
    });
    const plot = withArrowKeys(
        element('div', points.length > 150 ? 'plot dense' : 'plot', levels, columns), columns);

    const name = [series.role, series.phase].filter(Boolean).join(' ') || 'Steps';
    const slowest = series.slowest_step === null ? '' : ` (step ${grouped(series.slowest_step)})`;
    const figures = `${counted(series.steps, 'step')}, median ${
        duration(series.median_ns)}, slowest ${duration(series.max_ns)}${slowest}`;
    const has = (/** @type {string} */ name) =>
        columns.some(column => column.classList.contains(name));
    const legend = element(
        'div', 'legend', has('captured') && element('span', '', swatch('accent'), 'In a window'),
        points.some(point => point.max_ns > point.mean_ns) &&
            element('span', '', swatch('spread'), 'Slowest of the ranks or steps in a bar'),
        has('clipped') && element('span', '', '▲ Off the scale'));
    return element(
        'figure', 'card step-chart',
        element(
            'figcaption', '', element('h3', '', name), element('span', 'muted', figures), legend),
        plot, series.changes.map(change => element('p', 'pace-change', change.text)));
}

/**
 * @param {RunReport} report
 * @param {ReportWindow|undefined} current
 * @param {(window: ReportWindow) => void} choose
 * @returns {Child[]}
 */
function stepTimesSection(report, current, choose) {
    // A trace that marks no step is reported as one, with the number 0.
    const known =
        report.step_times.filter(series => series.points.some(point => point.last_step > 0));
    if (known.length === 0)
        return [emptyNote(
            'No step was timed: there is no ledger with steps, and no trace marks any.')];
    return known.map(series => stepChart(series, report.windows, current, choose));
}
