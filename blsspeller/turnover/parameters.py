"""The numbers of a model, and the JSON file that holds them.

Rates count per substitution at a background position, so they do not depend on the tree's unit.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from blsspeller.errors import InputError, SettingsError
from blsspeller.files import open_output
from blsspeller.formats.text import open_text

FORMAT_VERSION = 1
MAX_DENSITY = 0.2


def _check(name: str, value: object, *, below: float = math.inf, zero: bool = True) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not 0 <= value < below
        or (value == 0 and not zero)
    ):
        least = "at least 0" if zero else "above 0"
        most = f" and below {below:g}" if below < math.inf else ""
        raise SettingsError(f"{name} must be a number {least}{most}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Indels:
    """Gaps are short or long, each with a geometric length.

    The paper's background has `extension` and `long_share` at 0; its alpha is `rate`, and its
    beta `growth`.
    """

    rate: float = 0.12
    growth: float = 0.3
    """How fast short gaps lengthen with time, as neighbouring ones run together."""
    extension: float = 0.45
    """The chance that a short gap goes on, on a branch of no length."""
    long_share: float = 0.1
    long_extension: float = 0.95

    def __post_init__(self) -> None:
        _check("rate", self.rate, zero=False)
        _check("growth", self.growth)
        for name in ("extension", "long_share", "long_extension"):
            _check(name, getattr(self, name), below=1)

    def no_gap(self, t: float) -> float:
        return math.exp(-self.rate * t)

    def short_extension(self, t: float) -> float:
        return 1 - (1 - self.extension) * math.exp(-self.growth * t)


@dataclass(frozen=True, kw_only=True)
class Sites:
    """How many sites there are, and how they come and go."""

    density: float = 0.01
    """Site starts for each background position."""
    turnover: float = 0.4
    """The rate at which a site is lost. Gains balance the losses."""
    speed: float = 1.0
    """Multiplies the rates of substitution that the matrices imply."""
    shares: Mapping[str, float] = field(default_factory=dict)
    """Each factor's relative abundance, by id. A factor that is not named gets the mean."""
    overlap: float = 0.05
    """How often sites of two factors overlap, against what chance would give."""
    conserved_density: float = 0.01
    """Starts of conserved stretches that none of the factors explains."""
    threshold: float = 0.4
    """The least probability at which a site is called."""

    def __post_init__(self) -> None:
        _check("density", self.density, below=MAX_DENSITY, zero=False)
        _check("turnover", self.turnover)
        _check("speed", self.speed, zero=False)
        _check("overlap", self.overlap)
        _check("conserved_density", self.conserved_density, below=1)
        _check("threshold", self.threshold, below=1, zero=False)
        for factor, share in self.shares.items():
            _check(f"the share of {factor}", share, zero=False)

    def lost(self, t: float) -> float:
        """The chance that a site is background after time t."""
        return (1 - self.density) * self._renewed(t)

    def gained(self, t: float) -> float:
        """The chance that a background position starts a site after time t."""
        return self.density * self._renewed(t)

    def _renewed(self, t: float) -> float:
        return -math.expm1(-self.turnover / (1 - self.density) * t)


@dataclass(frozen=True, kw_only=True)
class Parameters:
    scale: float = 1.0
    """Substitutions at a background position for each unit of the tree's branch lengths."""
    frequencies: tuple[float, ...] = (0.28, 0.22, 0.22, 0.28)
    """Of A, C, G and T."""
    exchange_rates: tuple[float, ...] = (1.0, 3.0, 1.0, 1.0, 3.0, 1.0)
    """Of AC, AG, AT, CG, CT and GT, relative to each other."""
    indels: Indels = field(default_factory=Indels)
    sites: Sites = field(default_factory=Sites)

    def __post_init__(self) -> None:
        _check("scale", self.scale, zero=False)
        for name, count in (("frequencies", 4), ("exchange_rates", 6)):
            values = getattr(self, name)
            if len(values) != count:
                raise SettingsError(f"{name} must be {count} numbers, not {len(values)}")
            for value in values:
                _check(f"each of {name}", value, zero=False)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"

    def save(self, path: Path | str | None) -> None:
        with open_output(path) as file:
            file.write(self.to_json())

    @classmethod
    def load(cls, path: Path | str) -> "Parameters":
        """Read what `save` wrote. A number that the file leaves out keeps its default."""
        with open_text(path) as file:
            return cls.from_json(file.read(), path)

    @classmethod
    def from_json(cls, text: str, path: Path | str | None = None) -> "Parameters":
        try:
            return cls._from_record(json.loads(text))
        except json.JSONDecodeError as error:
            raise InputError(f"this is no model in JSON: {error.msg}", path, error.lineno) from None
        except SettingsError as error:
            raise InputError(str(error), path) from None
        except (TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"this is not laid out as a model: {error}", path) from None

    @classmethod
    def _from_record(cls, record: Any) -> "Parameters":
        if not isinstance(record, dict) or "format_version" not in record:
            raise SettingsError("this is no model: it has no format_version")
        if (version := record.pop("format_version")) != FORMAT_VERSION:
            raise SettingsError(f"the model has format {version!r}; only {FORMAT_VERSION} is known")
        parts = {"frequencies": tuple, "exchange_rates": tuple}
        numbers: dict[str, Any] = {
            name: parts[name](value) if name in parts else value for name, value in record.items()
        }
        numbers["indels"] = Indels(**record.get("indels", {}))
        numbers["sites"] = Sites(**record.get("sites", {}))
        return cls(**numbers)
