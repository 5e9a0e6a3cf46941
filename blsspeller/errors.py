"""Faults that a user can mend. The CLI prints them as one line, without a traceback."""

from pathlib import Path


class BlsspellerError(Exception):
    """The job cannot be done (exit code 1)."""


class SettingsError(BlsspellerError, ValueError):
    """The options are impossible, alone or together (exit code 2)."""


class InputError(BlsspellerError):
    """A file's content is wrong (exit code 1)."""

    def __init__(self, cause: str, path: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(cause, path, line)  # all of them, so that it survives pickling
        self.cause, self.path, self.line = cause, path, line

    def __str__(self) -> str:
        if self.path is None:
            return self.cause
        place = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{place}: {self.cause}"


def check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SettingsError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def check_range(option: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise SettingsError(f"{option} must be from {lowest} to {highest}, not {value}")
