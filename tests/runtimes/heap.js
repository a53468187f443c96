// Fills the heap, prints the bytes that V8 uses for objects and for code and holds in all, and waits.
const v8 = require("v8");

globalThis.kept = [new Array(4e6).fill(0.5), Array.from({ length: 2e5 }, (_, i) => ({ i }))];
gc();
setTimeout(() => {
  const spaces = v8.getHeapSpaceStatistics();
  const used = (code) =>
    spaces
      .filter((space) => space.space_name.startsWith("code") === code)
      .reduce((sum, space) => sum + space.space_used_size, 0);
  console.log("ready", used(false), used(true), v8.getHeapStatistics().total_heap_size);
}, 0);
process.stdin.resume();
