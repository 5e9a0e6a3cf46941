"""What a discovery run computes. Nothing here depends on the machine."""

from dataclasses import dataclass
from typing import Literal, get_args

from blsspeller.errors import SettingsError, check_choice, check_range
from blsspeller.iupac import ALPHABETS, MAX_WORD_LENGTH

Mode = Literal["af", "ab"]
Alphabet = Literal["exact", "n", "twofold", "iupac"]
Normalize = Literal["species", "family"]

MAX_DEGENERATE = 4
MAX_THRESHOLDS = 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The words to score, and the thresholds that a kept one meets. Defaults are the paper's."""

    mode: Mode = "af"
    min_length: int = 6
    max_length: int = 12
    max_degenerate: int = 3
    alphabet: Alphabet = "twofold"
    bls: tuple[float, ...] = (15, 50, 60, 70, 90, 95)
    """The thresholds T, in percent. They are put in rising order."""
    normalize: Normalize = "species"
    min_families: int = 20
    min_confidence: float = 0.7
    mask_lowercase: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "bls", tuple(sorted({float(percent) for percent in self.bls})))
        check_choice("--mode", self.mode, get_args(Mode))
        check_choice("--alphabet", self.alphabet, tuple(ALPHABETS))
        check_choice("--normalize", self.normalize, get_args(Normalize))
        check_range("--max-length", self.max_length, 1, MAX_WORD_LENGTH)
        check_range("--min-length", self.min_length, 1, MAX_WORD_LENGTH)
        if self.min_length > self.max_length:
            raise SettingsError(
                f"--min-length {self.min_length} is above --max-length {self.max_length}"
            )
        check_range("--max-degenerate", self.max_degenerate, 0, MAX_DEGENERATE)
        check_range("the number of --bls thresholds", len(self.bls), 1, MAX_THRESHOLDS)
        check_percentages("--bls", self.bls)
        if self.min_families < 1:
            raise SettingsError(f"--min-families must be at least 1, not {self.min_families}")
        check_range("--min-confidence", self.min_confidence, 0, 1)


def check_percentages(option: str, percents: tuple[float, ...]) -> None:
    """Refuse what are surely fractions too, as 0.9% would pass nearly everything."""
    for percent in percents:
        if not 0 < percent <= 100:
            raise SettingsError(
                f"{option} takes percentages above 0 and up to 100, not {percent:g}"
            )
    if min(percents) < 1 and max(percents) <= 1:
        least = min(percents)
        raise SettingsError(f"{option} takes percentages: write {100 * least:g}, not {least:g}")


def threshold_label(percent: float) -> str:
    """How a T is written in column names and messages: 15, or 12.5."""
    return repr(float(percent)).removesuffix(".0")
