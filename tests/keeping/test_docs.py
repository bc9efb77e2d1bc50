"""The commands of docs/updating.md, on logs in which an intent is renamed."""

import csv
import os
import re
import shlex
import subprocess
from pathlib import Path

from cells import CLNLU

PAGE = (Path(__file__).parents[2] / "docs" / "updating.md").read_text(encoding="utf-8")


def write(path, months, music):
    requests = {music: "put some {} on", "lights": "dim the {} lamp", "alarm": "wake me at {}"}
    with path.open("w", newline="") as file:
        csv.writer(file).writerow(["date", "text", "intent"])
        for month in months:
            rows = (
                (f"2026-{month:02}-10", text.format(f"w{month}x{n}"), intent)
                for intent, text in requests.items()
                for n in range(40)
            )
            csv.writer(file).writerows(rows)


def test_the_page_leads_from_a_csv_file_to_a_gated_update(tmp_path, small):
    for name, months, music in (
        ("logs", (1, 2, 3), "PlayMusic"),
        ("new", (4,), "music/play"),
        ("held-out", (5,), "music/play"),
    ):
        write(tmp_path / f"{name}.csv", months, music)
    quick = " ".join(f"--set {key}={value}" for key, value in small("classes").items())
    commands = "".join(re.findall("```sh\n(.*?)```", PAGE, re.DOTALL))
    commands = commands.replace("clnlu train", f"clnlu train {quick}")
    commands = commands.replace("clnlu run", f"clnlu run {quick} --seeds 0 --strategy replay --strategy ncm")
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{Path(CLNLU).parent}{os.pathsep}{os.environ['PATH']}"}}
    ran = subprocess.run(["bash", "-ec", commands], capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    for shown in (
        "on the next period",
        "too few to tell it from",
        "PlayMusic\t",
        "(rejected)\t",
        "Renamed: PlayMusic=music/play",
    ):
        assert shown in ran.stdout
    subprocess.run(shlex.split(re.search("  (clnlu train .*)", ran.stdout)[1]), check=True, **options)
    assert (tmp_path / "model.safetensors").is_file()
