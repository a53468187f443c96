"""The HTML report of many faults: its size, and how long it takes to write and to open."""
import importlib.util
import statistics
import sys
from pathlib import Path

from contenders import MEMFAULT, OUTPUT, RECORD, ROOT, test_program, timed

MOST_BYTES, MOST_SECONDS = 5_000_000, 2
PAGE = Path("report.html")
# Each key press moves the end of the range, and so draws every panel again.
REDRAW = """{
    const began = performance.now(), key = { key: "PageDown", shiftKey: true };
    for (let i = 0; i < 10; i++)
        document.querySelector("#timeline canvas").dispatchEvent(new KeyboardEvent("keydown", key));
    (performance.now() - began) / 10;
}"""


def html(rounds: int, faults: int) -> None:
    """Fails if the page is too large, or too slow to open."""
    print("\nthe HTML report")
    if not importlib.util.find_spec("pytest"):
        print("  skipped html: pytest, which the browser's driver imports, is not installed")
        return
    sys.path.append(str(ROOT / "tests" / "live"))
    from harness.browser import Browser, Page, find_chromium

    chromium = find_chromium()
    if not chromium:
        print("  skipped html: chromium is not installed")
        return

    def open_afresh() -> tuple[float, float, str]:
        """(seconds until the first frame, milliseconds a redraw, the faults shown)"""
        with Browser(chromium) as browser:
            page = Page(browser, PAGE)
            assert not page.complaints, page.complaints
            shown = page.texts("#figures dd")[4]
            return page.opened_ms / 1000, page.evaluate(REDRAW), shown

    for earlier in Path(OUTPUT), PAGE:
        earlier.unlink(missing_ok=True)
    timed(*RECORD, "--", test_program("phases"), "sprawl", str(faults))
    as_text = timed(MEMFAULT, "report", OUTPUT, "--by", "mapping").wall_s
    as_html = timed(MEMFAULT, "report", OUTPUT, "--format", "html", "-o", str(PAGE)).wall_s
    size = PAGE.stat().st_size
    openings, redraws, shown = zip(*(open_afresh() for _ in range(rounds)))
    opening = statistics.median(openings)
    print(f"  faults   {shown[0]}\n"
          f"  size     {size / 1e6:.2f} MB\n"
          f"  writing  {as_html:.1f} s, {as_html / as_text:.1f} times the text report by mapping\n"
          f"  opening  {opening:.2f} s (from {min(openings):.2f} to {max(openings):.2f})\n"
          f"  redraw   {statistics.median(redraws):.0f} ms")
    if size >= MOST_BYTES or opening >= MOST_SECONDS:
        sys.exit(f"bench: the page must be under {MOST_BYTES / 1e6:.0f} MB, "
                 f"and open in under {MOST_SECONDS} s")
