// What the charts over time share: the axis, and choosing a range by pointer or by keyboard.
import { hideTip } from "./dom.js";
import { themed, writeText } from "./paint.js";
import { formatSpan, roundStep } from "./units.js";

/** @typedef {import("./clock.js").Clock} Clock */

export const AXIS_LEFT = 136;
export const AXIS_HEIGHT = 22;
const TICK_SPACING = 80;
const LEAST_DRAG = 3;

export class TimeAxis {
	/**
	 * @param {HTMLCanvasElement} canvas
	 * @param {Clock} clock
	 * @param {number} right  the room to leave there
	 * @param {(x: number, y: number | null) => void} onPoint  `y` is null for the keyboard
	 */
	constructor(canvas, clock, right, onPoint) {
		this.canvas = canvas;
		this.clock = clock;
		this.right = right;
		this.onPoint = onPoint;
		this.cursor = 0;
		this.anchor = 0;
		this.followPointer();
		canvas.addEventListener("keydown", event => this.press(event));
		canvas.addEventListener("pointerleave", hideTip);
		canvas.addEventListener("blur", hideTip);
	}

	get width() {
		return this.canvas.clientWidth - AXIS_LEFT - this.right;
	}

	/** @param {number} ns */
	xOf(ns) {
		const { fromNs, toNs } = this.clock;

		return AXIS_LEFT + this.width * (Math.min(ns, toNs) - fromNs) / (toNs - fromNs);
	}

	/** @param {number} slice */
	xOfSlice(slice) {
		return this.xOf(this.clock.timeOf(slice));
	}

	/** @param {number} x */
	timeAt(x) {
		const { fromNs, toNs } = this.clock;

		return fromNs + (toNs - fromNs) * (x - AXIS_LEFT) / this.width;
	}

	/** @param {number} x */
	sliceAt(x) {
		return this.clock.sliceAt(this.timeAt(x));
	}

	followPointer() {
		const { canvas, clock } = this;
		let downAt = 0, dragged = false;

		canvas.addEventListener("pointerdown", event => {
			canvas.setPointerCapture(event.pointerId);
			downAt = event.offsetX;
			dragged = false;
			this.anchor = this.sliceAt(downAt);
		});
		canvas.addEventListener("pointermove", ({ pointerId, offsetX: x, offsetY: y }) => {
			if (canvas.hasPointerCapture(pointerId) && (dragged || Math.abs(x - downAt) >= LEAST_DRAG)) {
				dragged = true;
				this.cursor = this.sliceAt(x);
				clock.choose(this.anchor, this.cursor);
			}
			if (x >= AXIS_LEFT && x < AXIS_LEFT + this.width)
				this.onPoint(x, y);
			else
				hideTip();
		});
		canvas.addEventListener("click", () => {
			if (!dragged)
				clock.clear();
		});
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const { clock } = this, leap = Math.ceil(clock.slices / 16);
		/** @type {Record<string, number | undefined>} */
		const moves = {
			ArrowLeft: -1, ArrowRight: 1, PageUp: -leap, PageDown: leap,
			Home: -clock.slices, End: clock.slices,
		};
		const move = moves[event.key];

		if (event.key === "Escape")
			clock.clear();
		if (move === undefined || event.altKey)
			return;
		event.preventDefault();
		this.cursor = clock.clamp(this.cursor + move);
		if (event.shiftKey)
			clock.choose(this.anchor, this.cursor);
		else
			this.anchor = this.cursor;
		this.pointAtCursor();
	}

	pointAtCursor() {
		this.onPoint((this.xOfSlice(this.cursor) + this.xOfSlice(this.cursor + 1)) / 2, null);
	}

	/**
	 * Draws the axis below a plot, and fades what lies outside the chosen time.
	 * @param {CanvasRenderingContext2D} pen
	 * @param {number} top
	 * @param {number} bottom
	 */
	draw(pen, top, bottom) {
		const { fromNs, toNs, first, end, narrowed } = this.clock;
		const least = (toNs - fromNs) * TICK_SPACING / this.width;
		const step = least > 20e9 ? 60e9 * roundStep(least / 60e9) : roundStep(least);

		pen.fillStyle = themed("quiet");
		for (let tick = Math.ceil(fromNs / step), left = this.width; tick * step <= toNs && left-- > 0; tick++) {
			const x = Math.round(this.xOf(tick * step));

			pen.fillRect(x, bottom, 1, 4);
			if (x < AXIS_LEFT + this.width - 20)
				writeText(pen, formatSpan(tick * step, step, toNs), x, bottom + 14, Infinity, "center");
		}
		if (!narrowed)
			return;

		const from = Math.round(this.xOfSlice(first)), to = Math.round(this.xOfSlice(end));

		pen.fillStyle = themed("panel");
		pen.globalAlpha = 0.68;
		pen.fillRect(AXIS_LEFT, top, from - AXIS_LEFT, bottom - top);
		pen.fillRect(to, top, AXIS_LEFT + this.width - to, bottom - top);
		pen.globalAlpha = 1;
		pen.fillStyle = themed("accent");
		pen.fillRect(from - 1, top, 1, bottom - top);
		pen.fillRect(to - 1, top, 1, bottom - top);
		pen.fillRect(from - 1, bottom, to - from + 1, 3);
	}
}
