"""What the name of a folder, a column, a key or a class means."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from r3cgan_tf.errors import UserError

TRAIN, VALIDATION, TEST = "train", "validation", "test"
LABELLED, NO_CLASS = "labelled", "unlabelled"  # each is a part of the training split
HELD_OUT = (VALIDATION, TEST)
STRAY = "(no class)"  # as a label: the image is left out

TAKEN_FOR_MINUS_ONE = "The label {} is taken for -1, which is no label."
VALIDATION_AS_TEST = "The validation split serves as the test split."

_FILLER = (
    "(?:data)?(?:sets?)?|im(?:age|g)s?|photos?|pic(?:ture)?s?|files?|samples?|split|subset|folder"
    r"|dir|list|\d+"
)
_ROLES = {
    NO_CLASS: "unlabell?ed|unannotated|unsorted",
    LABELLED: "labell?ed",
    TRAIN: "train(?:ing|val)?",
    TEST: "test(?:ing|s)?|h[oe]ldout",
    VALIDATION: "val(?:id(?:ation|ate)?)?|eval(?:uation)?|dev",
}
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+")
_PHRASES = {
    r"(?<![a-z])(un|no[nt]?|without|to|to be)[\W_]*label(s|l?ed)?(?![a-z])": "unlabelled",
    r"(?<![a-z])h[oe]ld[\W_]out(?![a-z])": "holdout",
}
# What pandas, R, PyTorch and spreadsheets write where there is no value, and this product's -1.
_NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "-1", "-100")
_MINUS_ONES = {"(1)", "1-", *(str(2**bits - 1) for bits in (8, 16, 32, 64))}


# For a page, which must not let a class be named so.
NO_CLASS_NAMES = f"^({'|'.join([*filter(None, _NO_VALUE), _ROLES[NO_CLASS], 'no.?labels?'])})$"


class Hint(NamedTuple):
    role: str
    rest: str  # the name's other words: "tube", of "test tube"


def words_of(name: str) -> list[str]:
    for phrase, word in _PHRASES.items():
        name = re.sub(phrase, f" {word} ", name, flags=re.IGNORECASE)
    return _WORD.findall(name)


def is_filler(name: str) -> bool:
    return all(re.fullmatch(_FILLER, word.lower()) for word in words_of(name))


@functools.lru_cache(4096)
def hint(name: str) -> Hint | None:
    roles, rest = set(), []
    for word in words_of(name):
        own = {r for r, w in _ROLES.items() if re.fullmatch(f"({w})({_FILLER})", word.lower())}
        roles |= own
        rest += [] if own or is_filler(word) else [word]
    if not roles or {TRAIN, TEST} <= roles:
        return None
    order = TEST, NO_CLASS, TRAIN, VALIDATION, LABELLED
    return Hint(next(each for each in order if each in roles), " ".join(rest))


def role(name: str) -> str | None:
    """Of a name that can mean nothing else, such as test_set."""
    found = hint(name)
    return found.role if found and not found.rest else None


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and other systems do not."""
    return unicodedata.normalize("NFC", text)


def class_name(text: str) -> str:
    """Names that look alike are one class, whatever kinds of space they hold."""
    return " ".join(composed(text).replace("\0", " ").split())


def check_spelling(labels: Iterable[str | None]) -> None:
    spellings: dict[str, str] = {}
    for label in sorted(filter(None, labels)):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, label)) != label:
            raise UserError(
                f"Classes {other!r} and {label!r} differ only in letter case, width or a dot. "
                "Spell them alike if they are one class, or rename one."
            )


def whole_number(text: str) -> str:
    """pandas writes a column of whole numbers with gaps as 1.0, 2.0, and NumPy as 1.0e+00."""
    if re.fullmatch(r"-?\d(\.\d+)?[eE][+-]\d\d?", text) and float(text).is_integer():
        text = f"{float(text):f}"
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text.replace("\N{MINUS SIGN}", "-"))


def is_no_class(text: str) -> bool:
    return whole_number(text) in _NO_VALUE or role(text) == NO_CLASS


def wrapped_minus_ones(labels: Iterable[str | None]) -> set[str]:
    """Among small numbers, -1 as an unsigned type or a ledger has it: 255, or (1)."""
    names = set(filter(None, labels))
    others = names - _MINUS_ONES
    if len(others) < 2 or not all(name.isdecimal() for name in others):
        return set()
    return (
        names - others
        if max(map(int, others)) < min(4 * len(others) + 20, 254)
        else names - others - {"255"}
    )
