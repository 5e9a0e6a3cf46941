import re
from importlib import import_module

from click.testing import CliRunner

from blsspeller.cli import main


def test_many_short_rounds_still_show_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("blsspeller.turnover.train"), "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.fa").write_text(">A\nACGTTGCAAGGCTTAC\n>B\nACGTTGCTAGGCTAC\n")
    (tmp_path / "t.nwk").write_text("(A:0.1,B:0.1);")
    result = CliRunner().invoke(main, ["train", "f.fa", "--tree", "t.nwk", "--jobs", "1"])
    assert result.exit_code == 0, result.output
    assert re.search(r"Fitting: (\d+) of \1 rounds done", result.stderr)
