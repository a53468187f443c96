// Builds, serializes and indexes many small objects.
const rows = [];
for (let n = 0; n < 500000; n++) rows.push({ id: n, name: `row ${n}`, tags: [n, n / 2] });
const kept = new Map(JSON.parse(JSON.stringify(rows)).map(row => [row.name, row]));
if (kept.size !== rows.length) throw new Error("rows are missing");
