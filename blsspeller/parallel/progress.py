"""Progress of one step: a bar on a terminal, and plain log lines elsewhere."""

import logging
import sys
import threading
import time
from typing import Self

_log = logging.getLogger(__name__)

_FIRST_BAR_SECONDS = 1.0
_FIRST_LINE_SECONDS = 10.0
_LONGEST_SILENCE_SECONDS = 300.0


class Progress:
    """Reports from a thread of its own, so that a long task does not look like a hang."""

    def __init__(self, label: str, total: float | None, *, quiet: bool = False) -> None:
        self._label, self._total, self._quiet = label, total, quiet
        self._done = 0.0
        self._start = time.monotonic()
        self._ended = threading.Event()
        show = self._draw_bar if sys.stderr.isatty() else self._log_lines
        self._thread = threading.Thread(target=show, daemon=True)

    def __enter__(self) -> Self:
        if not self._quiet:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if not self._quiet:
            self._thread.join(timeout=1)

    def advance(self, amount: float = 1) -> None:
        self._done += amount

    def _status(self) -> str:
        from tqdm import tqdm  # slow to import, and a short step shows nothing

        elapsed = time.monotonic() - self._start
        spent = tqdm.format_interval(elapsed)
        if not self._total:
            return f"{self._done:,.0f} done in {spent}"
        share = min(self._done / self._total, 1)
        status = f"{int(100 * share)}% in {spent}"
        if 0 < share < 1:
            status += f", about {tqdm.format_interval(elapsed / share - elapsed)} left"
        return status

    def _draw_bar(self) -> None:
        if self._ended.wait(_FIRST_BAR_SECONDS):
            return
        from tqdm import tqdm

        layout = "{desc} |{bar}|" if self._total else "{desc}"
        with tqdm(total=self._total, bar_format=layout, dynamic_ncols=True) as bar:
            ended = False
            while not ended:
                ended = self._ended.wait(0.2)
                bar.n = min(self._done, self._total or self._done)
                bar.set_description_str(f"{self._label}: {self._status()}")

    def _log_lines(self) -> None:
        pause = _FIRST_LINE_SECONDS
        while not self._ended.wait(pause):
            _log.info("%s: %s", self._label, self._status())
            pause = min(1.5 * pause, _LONGEST_SILENCE_SECONDS)
        if pause > _FIRST_LINE_SECONDS:
            _log.info("%s: %s", self._label, self._status())
