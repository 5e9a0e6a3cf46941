"""Trials of survival: a command meets a fault, is repeated, and must give the usual result."""

import hashlib
import json
import random
import shutil
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import pyarrow.parquet as pq

from blsspeller.discovery.discover import discover
from blsspeller.discovery.run import Run
from blsspeller.discovery.settings import Settings
from blsspeller.files import open_output
from blsspeller.formats.fasta import write_families
from blsspeller.parallel import Resources
from blsspeller.turnover.parameters import Parameters
from tests.processes import ROOT, is_alive, python, wait_until
from tests.victim import shard_times

BUDGETS = (("--jobs", 1, "--memory", "200M"), ("--jobs", 2, "--memory", "600M"), ("--jobs", 3))
EXIT_CODES = {
    "kill all": {-9},
    "kill parent": {-9},
    "damage shard": {-9},
    "terminate": {130},
    "interrupt": {130},
    "kill worker": {0},
    "fill disk": {1},
}


@dataclass(frozen=True)
class Attempt:
    code: int
    messages: str
    notes: list
    ended: float

    def noted(self, fact):
        return [note for note in self.notes if fact in note]


@dataclass(frozen=True)
class Verdict:
    stage: str
    code: int
    workers: int
    """How many there were when the fault struck."""
    seconds_to_stop: float
    shards_kept: int
    shards_redone: int


@dataclass
class Subject:
    """A command under trial. It works in `folder`, and writes `out` there."""

    folder: Path
    arguments: tuple
    run: Path | None = None
    """A run that the command works in, and finds as `run`."""

    def attempt(self, options, fault="none", stage=0, delay=0.0):
        arguments = (fault, stage, delay, *self.arguments, "-o", "out", *options)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with python(
            "-m", "tests.victim", *arguments, cwd=self.folder, process_group=0, **pipes
        ) as process:
            notes, messages = process.communicate(timeout=3600)  # workers hold these pipes too
        assert "Traceback" not in messages, messages
        notes = [json.loads(line) for line in notes.splitlines()]
        return Attempt(process.returncode, messages, notes, time.time())

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        if self.run:
            shutil.copytree(self.run, self.folder / "run")

    def result(self):
        """A checksum of what the command wrote, or None if that does not pass for a result."""
        out, digest = self.folder / "out", hashlib.sha256()
        if (out / "run.json").exists():
            return table_checksum(out)
        if (out / "aligned.fa").exists():
            for name in ("aligned.fa", "sites.tsv", "events.tsv"):
                digest.update((out / name).read_bytes())
        elif out.is_file():
            digest.update(out.read_bytes())
        else:
            return None
        return digest.hexdigest()

    @cached_property
    def usual(self):
        """The result without a fault, and each stage's name and seconds."""
        self.reset()
        attempt = self.attempt(BUDGETS[1])
        assert attempt.code == 0, attempt.messages
        assert self.result()
        stages = pairwise(attempt.noted("stage"))
        return self.result(), [
            (this["stage"], then["time"] - this["time"]) for this, then in stages
        ]

    def stage(self, name):
        return [stage for stage, _ in self.usual[1]].index(name)

    def trial(self, fault, stage, seed, *, share=None):
        """Strike at a seeded moment of a stage, or `share` of the way through it."""
        generator, (expected, stages) = random.Random(seed), self.usual
        name, seconds = stages[stage]
        self.reset()
        delay = seconds * (generator.random() if share is None else share)
        first = self.attempt(BUDGETS[1], fault.replace("damage shard", "kill all"), stage, delay)
        strikes = first.noted("workers")
        workers = strikes[0]["workers"] if strikes else []
        wait_until(lambda: not any(map(is_alive, workers)))
        assert self.result() in (None, expected), "a partial result passes for a whole one"
        if self.result() is None:
            assert first.code in EXIT_CODES[fault] - {0}, first.messages
        if fault == "fill disk" and first.code:
            assert first.messages.splitlines()[-1].endswith("File too large"), first.messages

        before, after = shard_times(self.folder.resolve()), {}
        if fault == "damage shard" and before:
            damage(Path(generator.choice(sorted(before))), generator)
        if self.result() is None:
            second = self.attempt(generator.choice(BUDGETS))
            assert second.code == 0, second.messages
            assert self.result() == expected
            assert not list(self.folder.rglob("*.shard"))
            after = {k: v for note in second.noted("shards") for k, v in note["shards"].items()}
        kept = sum(after.get(path) == at for path, at in before.items())
        redone = len(before) - kept if after else 0
        stopping = first.ended - strikes[0]["time"] if strikes else 0
        return Verdict(name, first.code, len(workers), stopping, kept, redone)


def table_checksum(folder):
    """Of a run's totals and rows, however they are split into files."""
    run = Run.open(folder)
    digests = defaultdict(hashlib.sha256)
    for part in run.table_parts:
        table = pq.read_table(part)
        digests["motif"].update("".join(f"{m}\n" for m in table["motif"].to_pylist()).encode())
        for name in table.column_names[1:]:
            digests[name].update(table[name].to_numpy().tobytes())
    return run.totals, *(digest.hexdigest() for digest in digests.values())


def damage(path, generator):
    content = bytearray(path.read_bytes())
    at = generator.randrange(len(content))
    content[at] ^= 1 << generator.randrange(8)
    path.write_bytes(generator.choice((content, content[:at])))


def _shortened(family):
    return replace(family, genes=tuple(replace(g, sequence=g.sequence[:40]) for g in family.genes))


def example_subjects(folder, *, fit=False):
    """The three commands that resume, on the examples, with settings that take a second or so."""
    examples = ROOT / "examples"
    given = (examples / "families.fa.gz", "--tree", examples / "species.nwk")
    run = discover(
        given[0],
        folder / "real",
        tree=given[2],
        settings=Settings(max_length=8, max_degenerate=1),
        resources=Resources(jobs=1),
    )
    with open_output(folder / "few.fa") as file:
        write_families((_shortened(family) for family in run.families[:12]), file)
    (folder / "model.json").write_text(Parameters().to_json())
    model = ("--factors", examples / "planted.meme")
    model += () if fit else ("--model", folder / "model.json")
    return {
        "discover": Subject(
            folder / "discover", ("discover", *given, "--max-length", 8, "--max-degenerate", 1)
        ),
        "fdr": Subject(folder / "fdr", ("fdr", "run"), run.path),
        "align": Subject(folder / "align", ("align", folder / "few.fa", *given[1:], *model)),
    }
