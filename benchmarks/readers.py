"""Time `read_families` on large generated inputs: python -m benchmarks.readers [--jobs N]"""

import argparse
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from blsspeller.formats.families import read_families
from blsspeller.formats.newick import parse_tree
from blsspeller.parallel import Resources, open_executor

NEWICK = "((A:0.1,B:0.1):0.3,(C:0.2,D:0.2):0.1);"
SPECIES = "ABCD"
_rng = random.Random(0)
_POOL = "".join(_rng.choices("ACGT", k=100_000))


def sequence(length: int) -> str:
    start = _rng.randrange(len(_POOL) - length)
    return _POOL[start : start + length]


def fasta_family(number: int, length: int, species: str = SPECIES) -> str:
    records = []
    for name in species:
        letters = sequence(length)
        records.append(f">{name}{number} species={name} family=f{number}\n")
        records += [letters[i : i + 60] + "\n" for i in range(0, length, 60)]
    return "".join(records)


def write_large(path: Path) -> None:
    with path.open("w") as file:
        file.writelines(fasta_family(number, 2000) for number in range(20_000))


def write_tiny(path: Path) -> None:
    with path.open("w") as file:
        file.writelines(fasta_family(number, 20, "AB") for number in range(1_000_000))


def write_folder(path: Path) -> None:
    path.mkdir()
    for number in range(20_000):
        (path / f"f{number}.fa").write_text(fasta_family(number, 2000))


def write_clustal(path: Path) -> None:
    path.mkdir()
    for number in range(20_000):
        blocks = ("".join(f"{s}.{number}   {sequence(60)}\n" for s in SPECIES) for _ in range(33))
        (path / f"f{number}.aln").write_text("CLUSTAL W\n\n" + "\n".join(blocks))


def write_speller(path: Path) -> None:
    with path.open("w") as file:
        for number in range(20_000):
            file.write(f"f{number}\n{NEWICK}\n{len(SPECIES)}\n")
            file.writelines(f"{name}{number}\t{name}\n{sequence(2000)}\n" for name in SPECIES)


CASES = {
    "20,000 families in one FASTA file of 160 MB": write_large,
    "the same in BLSSpeller's format": write_speller,
    "the same in 20,000 FASTA files": write_folder,
    "the same in 20,000 Clustal files": write_clustal,
    "1,000,000 families of two short genes": write_tiny,
}


def measure(path: Path, jobs: int) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    with open_executor(Resources(jobs=jobs, quiet=True)) as executor:
        families = read_families([path], tree=parse_tree(NEWICK), executor=executor)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return f"{len(families):,} families, {wall:.1f} s, main process {cpu:.1f} CPU s and {peak} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    jobs = parser.parse_args().jobs
    for name, write in CASES.items():
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as fresh_process:
            path = Path(folder, "input")
            write(path)
            print(f"{name}: {fresh_process.submit(measure, path, jobs).result()}", flush=True)


if __name__ == "__main__":
    main()
