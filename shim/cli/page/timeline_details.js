// Says what a span, a step or a counter on the timeline is.

const TOOLTIP_FRAMES = 8;

/**
 * Innermost first. Where there is room for only some, the user's own frames are the ones kept.
 * @param {Frame[]} stack
 * @param {number} room
 */
function stackList(stack, room) {
    const kept = new Set([...stack.slice(0, 2), ...stack.filter(frame => frame.isOwn), ...stack]);
    const shown = new Set([...kept].slice(0, room));
    const items = stack.filter(frame => shown.has(frame)).map(({name, file, line, isOwn}) => {
        const place = `${room < Infinity ? fileName(file) : file}${line ? `:${line}` : ''}`;
        return element('li', isOwn ? 'own' : '', name, ' ', element('span', '', place));
    });
    const rest = stack.length - items.length;
    return stack.length > 0 &&
        element('ol', 'stack', items, rest > 0 && element('li', '', `and ${rest} more`));
}

/**
 * @param {Timeline} timeline
 * @param {Span} span
 * @param {number} frames how many of its Python stack to show
 * @returns {Child[]}
 */
function describeSpan(timeline, span, frames) {
    const ns = span.end - span.start;
    const launch = timeline.launchOf(span), step = timeline.stepOf(span);
    const size = [byteSize(span.bytes), bandwidth(span.bytes, ns)].filter(Boolean).join(' at ');
    return [
        tooltipTitle(swatch(span.look), span.name),
        facts([
            ['Duration', duration(ns)],
            ['Start', `${moment(span.start, 1000)}${step ? `, in step ${step.number}` : ''}`],
            ['Row', `${span.lane.group}, ${span.lane.name.toLowerCase()}`],
            ['Size', span.bytes > 0 && size],
            [
                'Launch',
                launch &&
                    `${launch.name}, ${duration(Math.max(span.start - launch.start, 0))} earlier`
            ],
        ]),
        stackList(timeline.stackOf(span), frames),
    ];
}

/**
 * @param {Counter} counter
 * @param {number} time
 * @param {Contents['throttles']} throttles
 */
function describeCounter({name, times, values, isThrottle}, time, throttles) {
    const value = values[firstIndex(times.length, i => times[i] > time) - 1];
    if (value === undefined) return undefined;
    const reasons = throttles.filter(({bit}) => value & bit).map(reason => reason.name);
    return [tooltipTitle(name), isThrottle ? reasons.join(', ') || 'none' : grouped(value)];
}

/**
 * @param {TimelineCanvas} chart
 * @param {Contents['throttles']} throttles
 * @returns {(x: number, y: number) => Child[]|undefined}
 */
function pointDescriber(chart, throttles) {
    return (x, y) => {
        const {span, counter, step} = chart.thingAt(x, y);
        if (span) return describeSpan(chart.timeline, span, TOOLTIP_FRAMES);
        if (counter) return describeCounter(counter, chart.view.timeAt(x), throttles);
        return step && [
            tooltipTitle(`Step ${step.number}`),
            `${duration(step.end - step.start)} on the host. Click to zoom to it.`,
        ];
    };
}

/**
 * The panel under the timeline.
 * @param {TimelineCanvas} chart
 * @returns {Child[]}
 */
function describeSelection(chart) {
    const {selected, links} = chart.marks;
    if (!selected) return [];
    const other = links[0]?.find(span => span !== selected);
    const work =
        links.length > 1 ? `the first of its ${grouped(links.length)} GPU spans` : 'its GPU work';
    const follow = other && button(`Go to ${selected.lane.isGpu ? 'its launch' : work}`, () => {
                       chart.reveal(other);
                       chart.canvas.focus({preventScroll: true});
                   });
    const [title, ...rest] = describeSpan(chart.timeline, selected, Infinity);
    const zoom = button('Zoom to it', () => chart.fit(selected, 0.6));
    return [title, element('div', 'columns', rest), element('div', 'toolbar', zoom, follow)];
}
