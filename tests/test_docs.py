"""The commands and links in the docs are real."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from blsspeller import api
from blsspeller.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_in(text):
    lines = re.findall(r"^ *blsspeller (.*)$", text.replace("\\\n", " "), flags=re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def code_blocks(page, language=r"\w*"):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return "\n".join(code for tag, code in blocks if re.fullmatch(language, tag))


def parse(name, *arguments):
    main.get_command(click.Context(main), name).make_context(name, list(arguments))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    for command in commands_in(code_blocks(page)):
        parse(*command)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_every_command_has_a_working_example_and_a_reference(name):
    help_text = main.get_command(click.Context(main), name).help
    examples = [command for command in commands_in(help_text) if command[0] == name]
    assert examples
    for command in examples:
        parse(*command)
    assert f"`{name}`" in (ROOT / "docs" / "commands.md").read_text()


def test_the_reference_names_the_whole_api():
    reference = (ROOT / "docs" / "commands.md").read_text()
    assert [name for name in api.__all__ if f"`{name}`" not in reference] == []


def test_the_tutorial_finds_the_planted_motifs(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    printed = {}
    for command in commands_in(code_blocks(ROOT / "docs" / "tutorial.md", "sh")):
        done = subprocess.run(
            [sys.executable, "-m", "blsspeller", *command], cwd=tmp_path, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        printed[command[0]] = done.stdout.decode()
    matched = [row.split("\t")[2] for row in printed["compare"].splitlines()[1:]]
    planted = api.read_motifs(ROOT / "examples" / "planted.meme")
    assert sorted(matched) == sorted(motif.id for motif in planted)
