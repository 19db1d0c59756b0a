// Numbers and names, as people read them.

/** @param {number} number */
function grouped(number) {
    return number.toLocaleString('en-US');
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
    return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * Three significant digits, in the largest unit that fits.
 * @param {number} amount
 * @param {string[]} units each 1,000 times the last
 */
function scaled(amount, units) {
    let unit = 0;
    for (; unit + 1 < units.length && Math.abs(amount) >= 999.5; unit++) amount /= 1000;
    const size = Math.abs(amount);
    const decimals = unit === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    return `${amount.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number|null} ns */
function duration(ns) {
    return ns === null ? 'unknown' : ns === 0 ? '0' : scaled(ns, ['ns', 'µs', 'ms', 's']);
}

/** @param {number} bytes */
function byteSize(bytes) {
    return scaled(bytes, ['B', 'kB', 'MB', 'GB', 'TB']);
}

/**
 * @param {number} bytes
 * @param {number} ns
 */
function bandwidth(bytes, ns) {
    return ns > 0 && bytes > 0 ? `${byteSize(bytes * 1e9 / ns)}/s` : '';
}

/**
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
    const share = whole > 0 ? 100 * part / whole : 0;
    return share > 0 && share < 0.05 ? '<0.1%' :
                                       `${share.toFixed(share > 0 && share < 9.95 ? 1 : 0)}%`;
}

/**
 * A CSS length.
 * @param {number} part
 * @param {number} whole
 */
function extent(part, whole) {
    return `${whole > 0 ? 100 * part / whole : 0}%`;
}

/**
 * A moment, with just the digits that tell it from one `resolution` later.
 * @param {number} ns
 * @param {number} resolution
 * @param {number} largest of the moments beside it, which share its unit
 */
function moment(ns, resolution, largest = ns) {
    const power = clamp(Math.floor(Math.log10(largest) / 3), 0, 3);
    const decimals = clamp(Math.ceil(3 * power - Math.log10(resolution) - 1e-9), 0, 3 * power);
    return `${(ns / 1000 ** power).toFixed(decimals)} ${['ns', 'µs', 'ms', 's'][power]}`;
}

/**
 * The smallest of 1, 2, 5, 10, 20... that is at least `least`.
 * @param {number} least
 */
function roundInterval(least) {
    const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
    return power * ([1, 2, 5].find(factor => power * factor >= least) ?? 10);
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
    return Math.max(least, Math.min(value, most));
}

/**
 * A kernel's name without the words that all kernels start with.
 * @param {string} name
 */
function kernelLabel(name) {
    return name.replace(/^void /, '').replace(/\(anonymous namespace\)::|at::native::/g, '');
}

/** @param {Rank} rank */
function rankName(rank) {
    if (rank.rank !== null) return `rank ${rank.rank}`;
    return rank.pid !== null ? `process ${rank.pid}` : fileName(rank.trace ?? 'this process');
}

/** @param {string} path */
function fileName(path) {
    return path.slice(path.lastIndexOf('/') + 1);
}

/**
 * The command's texts are made to follow a colon.
 * @param {string} text
 */
function sentence(text) {
    const opened = text.replace(/^[a-z](?=[a-z]*[ ,])/, letter => letter.toUpperCase());
    return /[.!?]$/.test(opened) ? opened : `${opened}.`;
}
