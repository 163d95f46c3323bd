"""What the picture decoders share: silence, limits, and refusals in place of their errors."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from clinfer import limits
from clinfer.errors import Refusal, TooLarge, Unjudgeable, Unreadable

# These libraries quote a file's fields, such as a patient's name, in warnings and log lines.
warnings.filterwarnings("ignore", module=r"PIL|pi_heif|pydicom|clinfer\.formats")
for _library in ("PIL", "pydicom"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
    logging.getLogger(_library).propagate = False


def damaged(kind: str) -> Unreadable:
    return Unreadable(
        "damaged-file", f"The {kind} is damaged or cut short. Export it and send it again."
    )


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Turn any error of a decoder into a refusal. Its message is dropped: it may quote the file."""
    try:
        yield
    except Refusal:
        raise
    except Exception:
        raise damaged(kind) from None


def check_pixels(width: int, height: int) -> None:
    if width * height > limits.PIXELS:
        raise TooLarge(
            "too-many-pixels",
            f"The picture has more than {limits.PIXELS:,} pixels. Send it at a lower resolution.",
        )


def chosen_index(number: int | None, count: int, option: str) -> int:
    """The index of the `page` or `frame` with this number. Of several, none is taken unasked."""
    if number is None and count > 1:
        raise Unjudgeable(
            f"several-{option}s",
            f"The file has {count} {option}s. Choose one with `{option}`, from 1 to {count}.",
        )
    if number is not None and not 1 <= number <= count:
        raise Unjudgeable(f"no-such-{option}", f"`{option}` must be from 1 to {count}.")
    return 0 if number is None else number - 1
