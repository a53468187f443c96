"""Builds, serializes and searches many small objects."""
import json
import re

rows = [{"id": n, "name": f"row {n}", "tags": list(range(n % 9))} for n in range(400000)]
text = json.dumps(rows)
kept = json.loads(text), re.findall(r"row \d+", text)
