"""Characters that XML cannot hold, in levels that reach the charts and the workbook."""

import subprocess
import sys

import openpyxl

from tests.support.lender import applicants

LEVELS = {"web": "w\veb\x01\uffff", "branch": "br\u00e4nch <&>"}


def test_report_renders_levels_with_control_characters(lender):
    lender.describe(segments=["channel"])
    lender.develop(applicants(2000, 0).replace({"channel": LEVELS}))
    lender.deliver("2026-01-31", applicants(1000, 1, web=0.9).replace({"channel": LEVELS}))
    lender.run("2026-01-31")
    for name in ("pack.html", "pack.xlsx"):
        # In a process of its own, since the renderer aborts on such a character.
        command = [
            sys.executable,
            "-m",
            "scorewatch",
            "report",
            lender.file,
            "-o",
            lender.folder / name,
        ]
        subprocess.run(command, check=True, capture_output=True)
    pack = (lender.folder / "pack.html").read_text()
    assert "w\u240beb\u2401\ufffd" in pack
    assert "br\u00e4nch &lt;&amp;&gt;" in pack
    assert openpyxl.load_workbook(lender.folder / "pack.xlsx").sheetnames
