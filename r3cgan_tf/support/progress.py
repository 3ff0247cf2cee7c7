"""What the user is told while work goes on. It goes to standard error, and results do not."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(title: str, **options: Any) -> tqdm:
    """In a log file, where it cannot redraw itself, the bar is written seldom."""
    interval = 0.2 if sys.stderr.isatty() else 15.0
    defaults = {"unit": " images", "leave": False, "delay": 0.5, "dynamic_ncols": True}
    return tqdm(desc=title, mininterval=interval, maxinterval=60, **defaults | options)


def tell(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
