"""The site in headless Chromium, opened from a file. A frame gives each page its exact width."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --allow-file-access-from-files --dump-dom"
)
PROBE = """
<script>onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map(({contentWindow: view, contentDocument: page}) => {
    const found = {
      overflow: page.documentElement.scrollWidth - view.innerWidth,
      broken: [...page.images].filter((image) => !image.naturalWidth).length,
      styled: view.getComputedStyle(page.querySelector("nav")).backgroundColor !== "rgba(0, 0, 0, 0)",
      scripts: page.scripts.length,
      open: page.querySelector("details[open]")?.id,
    };
    const table = page.getElementById("leaderboard");
    if (!table) return found;
    const names = () => [...table.querySelectorAll("td:first-child")].filter((cell) => cell.offsetParent).map((cell) => cell.textContent);
    for (const order of ["ascending", "descending"]) {
      table.querySelectorAll("thead button")[2].click();
      found[order] = names();
    }
    Object.assign(page.getElementById("filter"), {value: "JOINT mell"}).dispatchEvent(new view.Event("input"));
    return {...found, filtered: names()};
  });
  document.body.textContent = JSON.stringify(seen);
}</script>
"""  # noqa: E501

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def seen(site, tmp_path_factory):
    """What the probe found, by page and width."""
    folder = tmp_path_factory.mktemp("browser")
    views = [(page, width) for page in site.rglob("*.html") for width in (1400, 360)]
    frames = "".join(f'<iframe width={width} src="{page.as_uri()}#row1-ft"></iframe>' for page, width in views)
    (folder / "probe.html").write_text(PROBE + frames)
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        CHROMIUM,
        *FLAGS.split(),
        *as_root,
        f"--user-data-dir={folder}/profile",
        (folder / "probe.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    found = json.loads(html.unescape(re.search(r"<body>(.*)</body>", page, re.DOTALL)[1]))
    return {(page.parent.name, width): each for (page, width), each in zip(views, found, strict=True)}


def test_every_page_fits_the_screen_and_loads_all_it_needs(seen):
    assert len(seen) == 8
    for view, found in seen.items():
        assert found["overflow"] <= 0 and not found["broken"] and found["styled"] and found["scripts"] == 1, view


@pytest.mark.parametrize("width", [1400, 360])
def test_tables_sort_within_groups_and_filter(seen, width):
    found = seen["atis", width]
    assert found["ascending"][0] == "mell[gamma=0.1]" and found["ascending"][-2:] == ["replay", "joint"]
    assert found["descending"][:5] == found["ascending"][:5][::-1]
    assert found["filtered"] == ["mell[gamma=0.5]", "mell[gamma=0.1]", "joint"]
    assert found["open"] == "row1-ft"
