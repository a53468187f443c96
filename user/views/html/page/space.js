// The address space: a bar for each stretch between the widest gaps.
import { element, find, legendItem, revealPanel } from "./dom.js";
import { freshPen, themed, writeText } from "./paint.js";
import { AXIS_LEFT } from "./time_axis.js";
import { formatBytes, formatMoment } from "./units.js";

/** @typedef {import("./data.js").Space} Space */
/** @typedef {import("./data.js").Stretch} Stretch */

const STATES = ["reserved", "committed", "resident"];
const BAR_HEIGHT = 27;
const BETWEEN_BARS = 21;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Stretch} stretch
 * @param {number} top
 * @param {number} width
 */
function drawStretch(pen, { start, mapped, gap, label, resident, cells }, top, width) {
	const count = cells.length / STATES.length, right = AXIS_LEFT + width + 12;
	const room = pen.canvas.clientWidth - right;

	pen.fillStyle = themed("plot");
	pen.fillRect(AXIS_LEFT, top, width, BAR_HEIGHT);
	STATES.forEach((state, digit) => {
		pen.fillStyle = themed(state);
		for (let cell = 0; cell < count; cell++) {
			const height = BAR_HEIGHT * Number(cells[cell * STATES.length + digit]) / 9;
			const x = Math.round(width * cell / count);

			pen.fillRect(AXIS_LEFT + x, top + BAR_HEIGHT - height,
				Math.round(width * (cell + 1) / count) - x, height);
		}
	});
	pen.fillStyle = themed("ink");
	writeText(pen, label, right, top + 7, room);
	pen.fillStyle = themed("quiet");
	writeText(pen, `${formatBytes(resident)} resident of ${formatBytes(mapped)}`, right, top + 21, room);
	writeText(pen, start, AXIS_LEFT - 8, top + 7, AXIS_LEFT - 8, "right");
	if (gap)
		writeText(pen, `${formatBytes(gap)} free`, AXIS_LEFT + width / 2, top - BETWEEN_BARS / 2, width, "center");
}

export class AddressSpace {
	/**
	 * @param {Space[]} spaces
	 * @param {import("./clock.js").Clock} clock
	 */
	constructor(spaces, clock) {
		this.panel = revealPanel("space");
		this.spaces = spaces;
		this.clock = clock;
	}

	/** The picture nearest to the end of the chosen time. */
	get space() {
		const distance = (/** @type {Space} */ space) => Math.abs(space.timeNs - this.clock.timeOf(this.clock.end));

		return this.spaces.reduce((best, space) => distance(space) <= distance(best) ? space : best);
	}

	draw() {
		const { subject, exited, timeNs, stretches, bytes, largestFree, squeezed } = this.space;
		const canvas = find("canvas", HTMLCanvasElement, this.panel), pitch = BAR_HEIGHT + BETWEEN_BARS;
		const pen = freshPen(canvas, stretches.length * pitch + 2);
		const width = canvas.clientWidth - AXIS_LEFT - parseInt(themed("gutter-right"), 10);
		const moment = exited ? "as it exited" : `at ${formatMoment(timeNs, this.clock.sliceNs)}`;

		stretches.forEach((stretch, index) => drawStretch(pen, stretch, index * pitch + BETWEEN_BARS, width));
		find("p", HTMLElement, this.panel).textContent =
			`${subject} ${moment}.${squeezed ? " Each bar has its own scale, and wide empty ranges are cut." : ""}`;
		find(".legend", HTMLElement, this.panel).replaceChildren(
			...STATES.map((state, index) => legendItem(themed(state), state, formatBytes(bytes[index + 1]))).reverse(),
			legendItem(themed("plot"), "free", formatBytes(bytes[0])),
			element("li", "quiet", `The largest free gap is ${formatBytes(largestFree)}.`));
	}
}
