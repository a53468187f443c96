// The report's time, cut into slices, and the range of them that the reader has chosen.

export class Clock {
	/**
	 * @param {number} fromNs
	 * @param {number} toNs
	 * @param {number} sliceNs
	 * @param {number} slices
	 */
	constructor(fromNs, toNs, sliceNs, slices) {
		this.fromNs = fromNs;
		this.toNs = Math.max(toNs, fromNs + 1);
		this.sliceNs = sliceNs;
		this.slices = slices;
		this.first = 0;
		this.end = slices;
		this.onChange = () => {};
	}

	get narrowed() {
		return this.end - this.first < this.slices;
	}

	/**
	 * When a slice begins.
	 * @param {number} slice
	 */
	timeOf(slice) {
		return Math.min(this.fromNs + slice * this.sliceNs, this.toNs);
	}

	/** @param {number} ns */
	sliceAt(ns) {
		return this.clamp(Math.floor((ns - this.fromNs) / this.sliceNs));
	}

	/** @param {number} slice */
	clamp(slice) {
		return Math.max(0, Math.min(slice, this.slices - 1));
	}

	/**
	 * Chooses these two slices and those between.
	 * @param {number} one
	 * @param {number} other
	 */
	choose(one, other) {
		this.first = Math.min(one, other);
		this.end = Math.max(one, other) + 1;
		this.onChange();
	}

	clear() {
		this.choose(0, this.slices - 1);
	}
}
