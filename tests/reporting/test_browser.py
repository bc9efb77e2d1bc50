"""The site in headless Chromium, from a file and under a sub-path. A frame gives each page its exact width."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --allow-file-access-from-files --dump-dom --virtual-time-budget=20000"
)
PROBE = """
<script>
const pause = () => new Promise((go) => setTimeout(go, 100));
const texts = (nodes) => [...nodes].filter((each) => each.checkVisibility()).map((each) => each.textContent);
const sticksOut = (text, box = text.getBoundingClientRect(), frame = text.ownerSVGElement.getBoundingClientRect()) =>
  box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
async function probe({contentWindow: view, contentDocument: page}) {
  const figures = [...page.querySelectorAll(".plots object")].map((each) => each.contentDocument);
  const found = {
    overflow: page.documentElement.scrollWidth - view.innerWidth,
    broken: figures.filter((each) => !each?.querySelector("svg path")).length,
    cut: texts(figures.flatMap((each) => [...each.querySelectorAll("text")].filter((text) => sticksOut(text)))),
    styled: view.getComputedStyle(page.querySelector("nav")).backgroundColor !== "rgba(0, 0, 0, 0)",
    scripts: page.scripts.length,
    open: page.querySelector("details[open]")?.id,
  };
  const table = page.getElementById("leaderboard");
  if (!table || !page.querySelector("[value=joint]")) return found;
  const names = (within = table) => texts(within.querySelectorAll("td:first-child"));
  found.asked = names();
  page.querySelector("[value=all]").click();
  for (const click of ["first", "second"]) {
    table.querySelectorAll("thead button")[2].click();
    found[click] = names();
  }
  page.querySelector("button[value=rehearsal]").click();
  page.querySelector("[value=ft]").click();
  await pause();
  Object.assign(found, {picked: names(page.getElementById("time")), address: view.location.search});
  found.drawn = [...figures[1].querySelectorAll("[id^='row.'] text")]
    .filter((each) => each.getBoundingClientRect().width).map((each) => each.textContent);
  page.querySelector("button[value=bound]").click();
  return {...found, empty: texts(page.querySelectorAll(".empty"))};
}
onload = async () => {
  const seen = [];
  for (const frame of document.querySelectorAll("iframe")) seen.push(await probe(frame));
  document.body.textContent = JSON.stringify(seen);
}
</script>
"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def seen(site, tmp_path_factory):
    """What the probe found, by page and width. The narrow pages are served, and the wide ones are files."""
    folder, found = tmp_path_factory.mktemp("browser"), {}
    pages = [page.relative_to(folder) for page in shutil.copytree(site, folder / "under/a/path").rglob("*.html")]
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for width, root in ((1400, folder.as_uri()), (360, f"http://127.0.0.1:{server.server_port}")):
            frames = (f'<iframe width={width} src="{page}?show=ft&show=joint#row1-ft"></iframe>' for page in pages)
            (folder / "probe.html").write_text(PROBE + "".join(frames))
            command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={folder}/{width}", f"{root}/probe.html"]
            shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
            answers = json.loads(html.unescape(re.search(r"<body>(.*)</body>", shown, re.DOTALL)[1]))
            found |= {(page.parent.name, width): each for page, each in zip(pages, answers, strict=True)}
        server.shutdown()
    return found


def test_every_page_fits_the_screen_and_loads_all_it_needs(seen):
    assert len(seen) == 10
    for view, found in seen.items():
        assert found["overflow"] <= 0 and not found["broken"] and found["styled"] and found["scripts"] == 1, view
        assert not found["cut"], view


@pytest.mark.parametrize("width", [1400, 360])
def test_a_first_click_puts_the_best_of_each_group_on_top(seen, width):
    found = seen["atis", width]
    assert found["second"][0] == "mell[gamma=0.1]" and found["first"][-2:] == ["replay", "joint"]
    assert found["first"][:5] == found["second"][:5][::-1]


@pytest.mark.parametrize("width", [1400, 360])
def test_picked_rows_hold_for_all_tables_and_figures_and_are_kept_in_the_address(seen, width):
    found = seen["atis", width]
    assert (found["asked"], found["open"]) == (["ft", "joint"], "row1-ft")
    assert (found["picked"], found["address"]) == (["ft", "replay"], "?show=ft&show=replay")
    assert sorted(found["drawn"]) == ["ft", "replay"]
    assert found["empty"] == ["Nothing that you picked is in this table."]
