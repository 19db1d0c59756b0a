// GPU time by the stack that launched it. Callers are above what they call.

const FLAME_ROW_HEIGHT = 21;
/** Of the width. Zooming in shows the boxes that are narrower. */
const NARROWEST_BOX = 0.002;
const NARROWEST_LABEL = 0.025;
const MOST_BOXES = 6000;

/**
 * @typedef {object} FlameNode
 * @property {string} label
 * @property {string} look
 * @property {number} count
 * @property {number} ns
 * @property {FlameNode|undefined} parent
 * @property {Map<string, FlameNode>} children by label
 */

/**
 * @param {FlameData} data
 * @param {boolean} hidesLibraries their children then hang from the frame above, and may merge
 */
function flameTree(data, hidesLibraries) {
    /** @type {FlameNode[]} */
    const nodes = [];
    for (const [parentIndex, label, look, count, ns] of data.nodes) {
        const parent = nodes.length ? nodes[parentIndex] : undefined;
        if (parent && hidesLibraries && look === 'library') {
            nodes.push(parent);
            continue;
        }
        const node = parent?.children.get(label) ??
            {label, look, count: 0, ns: 0, parent, children: new Map()};
        node.count += count;
        node.ns += ns;
        parent?.children.set(label, node);
        nodes.push(node);
    }
    return nodes[0];
}

class FlameSection {
    /** @param {FlameData} data */
    constructor(data) {
        const looks = new Set(data.nodes.map(node => node[2]));
        const canHide = looks.has('own') && looks.has('library');
        this.root = flameTree(data, canHide);
        this.zoomed = this.root;
        this.frame = element('div', 'flame-frame');
        this.tally = element('output', 'tally');
        this.query = element('input', {
            type: 'search',
            placeholder: 'Function, file or kernel',
            'aria-label': 'Search the flame graph',
        });
        this.query.addEventListener('input', () => this.draw());
        const libraries = element('input', {type: 'checkbox'});
        libraries.addEventListener('change', () => {
            this.root = flameTree(data, !libraries.checked);
            this.zoom(this.root);
        });
        this.frame.addEventListener('keydown', event => {
            if (event.key === 'Escape') this.zoom(this.root)?.focus();
        });

        const toolbar = element(
            'div', 'toolbar', button('Show all', () => this.zoom(this.root)),
            canHide && element('label', 'menu', libraries, 'Library frames'), this.tally,
            this.query);
        const basis = data.has_python ? 'the Python stack that launched it' :
                                        'range and operator, since this trace has no Python stacks';
        this.content = [
            element('div', 'card flame', toolbar, this.frame),
            element(
                'p', 'hint',
                `Width is GPU time, by ${
                    basis}. Click a box to zoom in, and one above it to zoom out.`),
        ];
        this.draw();
    }

    /** @param {FlameNode} node */
    zoom(node) {
        this.zoomed = node;
        hideTooltip();
        return this.draw();
    }

    /** @param {FlameNode} node */
    isMatch(node) {
        return node.label.toLowerCase().includes(this.query.value.trim().toLowerCase());
    }

    /** The GPU time under the nodes that match, counted once where they nest. */
    matchedNs() {
        let ns = 0;
        const pending = [...this.root.children.values()];
        for (const node of pending) {
            if (this.isMatch(node))
                ns += node.ns;
            else
                node.children.forEach(child => pending.push(child));
        }
        return ns;
    }

    /** Returns the box of the node that fills the width. */
    draw() {
        const {zoomed} = this;
        const above = [];
        for (let node = zoomed.parent; node; node = node.parent) above.unshift(node);

        const placed = [{node: zoomed, depth: above.length, offset: 0}];
        for (const {node, depth, offset} of placed) {
            let next = offset;
            for (const child of [...node.children.values()].sort((a, b) => b.ns - a.ns)) {
                if (child.ns >= NARROWEST_BOX * zoomed.ns && placed.length < MOST_BOXES)
                    placed.push({node: child, depth: depth + 1, offset: next});
                next += child.ns;
            }
        }
        const boxes = [
            ...above.map((node, depth) => this.box(node, depth, 0)),
            ...placed.map(({node, depth, offset}) => this.box(node, depth, offset)),
        ];
        const graph = withArrowKeys(element('div', 'boxes', boxes), boxes);
        graph.style.height = `${(placed[placed.length - 1].depth + 1) * FLAME_ROW_HEIGHT}px`;
        fill(this.frame, graph);
        this.tally.textContent =
            this.query.value.trim() && `${percent(this.matchedNs(), this.root.ns)} of GPU time`;
        return boxes[above.length];
    }

    /**
     * @param {FlameNode} node
     * @param {number} depth
     * @param {number} offset
     */
    box(node, depth, offset) {
        const whole = this.zoomed.ns;
        const label = kernelLabel(node.label);
        const zoomIn = () => this.zoom(node).focus({preventScroll: true});
        const box =
            button(node.ns >= NARROWEST_LABEL * whole && label, zoomIn, {'aria-label': label});
        box.classList.toggle('dimmed', !this.isMatch(node));
        Object.assign(box.style, {
            top: `${depth * FLAME_ROW_HEIGHT}px`,
            left: extent(offset, whole),
            width: extent(Math.min(node.ns, whole), whole),
            background: colourOf(node.look),
            color: colourOf(`on-${node.look}`),
        });
        return withTooltip(
            box,
            () =>
                [tooltipTitle(node.label),
                 facts([
                     ['GPU time', `${duration(node.ns)}, ${percent(node.ns, this.root.ns)} of all`],
                     ['GPU spans', grouped(node.count)],
                 ]),
        ]);
    }
}
