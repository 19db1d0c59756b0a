"""Finds things on the timeline as a reader does: by looking at its pixels."""

# The longest horizontal run of pixels that have one of the theme's colours.
LONGEST_RUN = """(canvas, variable) => {
    const hex = getComputedStyle(canvas).getPropertyValue(variable).trim();
    const [red, green, blue] = [1, 3, 5].map(at => parseInt(hex.slice(at, at + 2), 16));
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
    copy.drawImage(canvas, 0, 0);
    const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
    let best = {left: 0, y: 0, width: 0};
    for (let pixel = 0, run = 0; 4 * pixel < data.length; pixel++) {
        const at = 4 * pixel, x = pixel % canvas.width;
        const matches = data[at] === red && data[at + 1] === green && data[at + 2] === blue;
        run = matches ? (x ? run : 0) + 1 : 0;
        if (run > best.width + 1)
            best = {left: x + 1 - run, y: Math.floor(pixel / canvas.width), width: run};
    }
    return best;
}"""


class Canvas:
    def __init__(self, tab):
        self.tab, self.element, self.mouse = tab, tab("#timeline canvas"), tab.page.mouse
        self.element.scroll_into_view_if_needed()

    def widest(self, colour):
        """`left`, `y` and `width` of the widest box of a colour in theme.css."""
        self.tab.settle()
        return self.element.evaluate(LONGEST_RUN, f"--{colour}")

    def picture(self):
        self.tab.settle()
        return self.element.evaluate("canvas => canvas.toDataURL()")

    def point_at(self, colour):
        box, corner = self.widest(colour), self.element.bounding_box()
        assert box["width"] > 0, f"nothing is drawn in {colour}"
        x, y = corner["x"] + box["left"] + box["width"] / 2, corner["y"] + box["y"] + 1
        self.mouse.move(x, y)
        return x, y

    def click(self, colour):
        self.mouse.click(*self.point_at(colour))

    @property
    def extent(self):
        return self.tab.text("#timeline .extent")
