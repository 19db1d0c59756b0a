// The heat map: ranks by steps while that fits, and otherwise a tile for each rank.

const MOST_RANKS_IN_ROWS = 16;
const MOST_STEPS_IN_COLUMNS = 32;
const MOST_LARGE_TILES = 128;
const MOST_MISSING_TILES = 8192;
const HEAT_LEVELS = 7;
/**
 * The scale covers at least this share of its top value, so that noise does not look like a fault.
 */
const LEAST_HEAT_RANGE = 0.25;

/**
 * @typedef {object} Measure
 * @property {string} label
 * @property {Exclude<keyof RankStep, 'step'>} key
 * @property {string} hint
 */

/** @type {Measure[]} */
const MEASURES = [
    {
        label: 'Time in collectives',
        key: 'collective_ns',
        hint:
            'The late rank has the shortest collectives, because the others wait for it in theirs.',
    },
    {label: 'Step time', key: 'wall_ns', hint: 'Ranks that wait for each other have equal steps.'},
    {
        label: 'Compute',
        key: 'compute_ns',
        hint: 'A slow GPU, or more work, shows as longer compute.'
    },
    {label: 'GPU idle', key: 'idle_ns', hint: 'A slow host leaves its GPU idle for longer.'},
];

/** @typedef {{number: number|null, rank?: Rank}} Seat a rank, which may be missing */

/**
 * @param {Rank|undefined} rank
 * @param {Measure} measure
 * @param {number|null} step null for the mean
 */
function measureOf(rank, {key}, step) {
    const steps = rank?.steps?.filter(each => step === null || each.step === step) ?? [];
    if (step === null && rank && (key === 'wall_ns' || key === 'collective_ns'))
        return rank[key] || (key === 'wall_ns' ? rank.step_ns : rank[key]);
    return steps.length ? steps.reduce((sum, each) => sum + each[key], 0) / steps.length : null;
}

class RanksSection {
    /**
     * @param {ReportWindow} window
     * @param {Contents['parts']} parts
     * @param {Links|null} links
     */
    constructor(window, parts, links) {
        this.window = window;
        this.parts = parts;
        this.links = links;
        /** @type {Seat[]} */
        this.seats = [
            ...window.ranks.map(rank => ({number: rank.rank, rank})),
            ...window.missing_ranks.slice(0, MOST_MISSING_TILES).map(number => ({number})),
        ].sort((a, b) => (a.number ?? -1) - (b.number ?? -1));
        const numbers = window.ranks.flatMap(rank => rank.steps?.map(step => step.step) ?? []);
        this.steps = [...new Set(numbers)].sort((a, b) => a - b);
        this.isMatrix = this.seats.length <= MOST_RANKS_IN_ROWS && this.steps.length > 1 &&
            this.steps.length <= MOST_STEPS_IN_COLUMNS;
        this.measure = MEASURES[window.ranks.some(rank => rank.collective_ns) ? 0 : 1];
        /** @type {number|null} */
        this.step = null;
        this.map = element('div', 'heat-frame');
        this.scale = element('div', 'legend');
        this.hint = element('p', 'hint');

        const measures = menu(
            'Show', MEASURES.map(measure => measure.label), MEASURES.indexOf(this.measure),
            index => {
                this.measure = MEASURES[index];
                this.draw();
            });
        const steps = menu('Step', ['Mean', ...this.steps.map(String)], 0, index => {
            this.step = this.steps[index - 1] ?? null;
            this.draw();
        });
        const toolbar = element(
            'div', 'toolbar', measures, !this.isMatrix && this.steps.length > 1 && steps,
            this.scale);
        this.content =
            [...this.verdicts(), element('div', 'card heat', toolbar, this.map), this.hint];
        this.draw();
    }

    verdicts() {
        const {straggler, missing_ranks: missing} = this.window;
        const listed = missing.slice(0, 16).join(', ') + (missing.length > 16 ? ', …' : '');
        return [
            straggler.headline &&
                element(
                    'p', 'lead', element('b', '', sentence(straggler.headline)), ' ',
                    straggler.evidence && sentence(straggler.evidence)),
            missing.length > 0 &&
                element(
                    'p', 'callout warning',
                    `${counted(missing.length, 'rank')} missing: ${listed}`),
        ];
    }

    /** @param {Seat} seat */
    isLate({number}) {
        return number !== null && this.window.straggler.ranks.includes(number);
    }

    draw() {
        const steps = this.isMatrix ? this.steps : [this.step];
        const values = this.seats.flatMap(
            ({rank}) => steps.flatMap(step => measureOf(rank, this.measure, step) ?? []));
        const most = values.reduce((a, b) => Math.max(a, b), 0);
        const least = values.reduce((a, b) => Math.min(a, b), most * (1 - LEAST_HEAT_RANGE));
        const rows = this.seats.map(seat => steps.map(step => this.cell(seat, step, least, most)));

        const grid = withArrowKeys(element('div'), rows.flat());
        if (this.isMatrix) {
            const names = this.seats.map(
                seat => element('span', this.isLate(seat) ? 'row late' : 'row', this.nameOf(seat)));
            fill(
                grid, element('span'), steps.map(step => element('span', 'column', `step ${step}`)),
                rows.flatMap((cells, i) => [names[i], ...cells]));
            grid.style.gridTemplateColumns =
                `max-content repeat(${steps.length}, minmax(64px, 140px))`;
        } else {
            fill(grid, rows.flat());
        }
        grid.className = this.isMatrix           ? 'matrix' :
            this.seats.length > MOST_LARGE_TILES ? 'tiles small' :
                                                   'tiles';
        fill(this.map, grid);

        const ramp = Array.from({length: HEAT_LEVELS}, (_, level) => swatch(`heat-${level}`));
        fill(
            this.scale,
            element('span', 'ramp', duration(least), element('span', '', ramp), duration(most)),
            this.seats.some(seat => this.isLate(seat)) &&
                element('span', '', element('i', 'swatch late'), 'Straggler'),
            this.window.missing_ranks.length > 0 &&
                element('span', '', element('i', 'swatch missing'), 'Missing'));
        this.hint.textContent = this.measure.hint;
    }

    /** @param {Seat} seat */
    nameOf({number, rank}) {
        return rank ? rankName(rank) : `rank ${number}`;
    }

    /**
     * @param {Seat} seat
     * @param {number|null} step
     * @param {number} least
     * @param {number} most
     */
    cell(seat, step, least, most) {
        const {rank} = seat, value = measureOf(rank, this.measure, step);
        const text = rank ? duration(value) : 'missing';
        const name = `${this.nameOf(seat)}${this.isLate(seat) ? ', straggler' : ''}`;
        const label = `${name}${step === null ? '' : `, step ${step}`}: ${text}`;
        const cell =
            button(null, () => rank && this.links?.showRank(rank, step), {'aria-label': label});
        const isSmall = this.seats.length > MOST_LARGE_TILES;
        fill(
            cell,
            !this.isMatrix &&
                element('b', '', isSmall ? `${seat.number ?? ''}` : this.nameOf(seat)),
            !isSmall && text);
        cell.classList.toggle('late', this.isLate(seat));
        cell.classList.toggle('missing', !rank);
        if (value !== null) {
            const level = Math.round((HEAT_LEVELS - 1) * (value - least) / (most - least || 1));
            cell.style.background = colourOf(`heat-${level}`);
            cell.style.color = colourOf(level > HEAT_LEVELS / 2 ? 'surface' : 'text');
        }
        return withTooltip(cell, () => [tooltipTitle(name), ...this.describe(rank, step)]);
    }

    /**
     * @param {Rank|undefined} rank
     * @param {number|null} step
     * @returns {Child[]}
     */
    describe(rank, step) {
        if (!rank) return ['It left no record of this window.'];
        const {parts, wall_ns: wall} = rank;
        /** @type {[string, Child][]} */
        const figures =
            MEASURES.map(measure => [measure.label, duration(measureOf(rank, measure, step))]);
        return [
            facts([
                ['Host', rank.host], ['Step', `${step ?? 'mean'}`], ...figures,
                ['Incomplete', !rank.complete && rank.why]
            ]),
            step === null && parts && wall ?
                partsBar({wall_ns: wall, parts_ns: parts}, wall, this.parts) :
                null,
            this.links?.hasRank(rank) && element('span', 'muted', 'Click for its timeline.'),
        ];
    }
}
