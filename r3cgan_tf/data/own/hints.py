"""What a person says outright of their own data, in place of what would be guessed."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from r3cgan_tf.data.words import LABELLED, NO_CLASS, TEST, VALIDATION

NONE = "none"  # as a table or a column
PLACES = {
    "labelled_dir": LABELLED,
    "unlabelled_dir": NO_CLASS,
    "validation_dir": VALIDATION,
    "test_dir": TEST,
}


def _flag(about: str) -> Any:
    return dataclasses.field(default=None, metadata={"help": about})


@dataclass(frozen=True, kw_only=True)
class Hints:
    """Each is a flag. A path is looked for inside the data first."""

    labelled_dir: str | None = _flag("The folder that has a folder for each class.")
    unlabelled_dir: str | None = _flag("A folder whose images have no class by their place.")
    validation_dir: str | None = _flag("The folder of the validation split.")
    test_dir: str | None = _flag("The folder of the test split.")
    label_table: str | None = _flag("The table or JSON file of labels, or none.")
    file_column: str | None = _flag("Its column of files, by name or by number from 1.")
    class_column: str | None = _flag("Its column of classes; one-hot ones, as a,b,c; or none.")
    split_column: str | None = _flag("Its column of train, validation and test; or none.")

    def said(self) -> dict[str, str]:
        return {name: str(value) for name in FLAGS if (value := getattr(self, name))}


FLAGS = {each.name: each.metadata["help"] for each in dataclasses.fields(Hints)}
