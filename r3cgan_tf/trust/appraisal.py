"""What a run has found out about its classifier. It is kept in the checkpoint that it is of."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from r3cgan_tf.trust.novelty import Centres
from r3cgan_tf.trust.trial import UNKNOWN, Estimate

PREFIX = "appraisal/"


class Appraisal(NamedTuple):
    scale: float = 1.0  # of the logits, which calibrates them
    centres: Centres | None = None
    estimate: Estimate = UNKNOWN
    confidence: float | None = None  # the mean that held-out labels bore out, once they have
    final: bool = False  # whether it is of the weights that the run ends with

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Appraisal":
        if f"{PREFIX}facts" not in arrays:
            return cls()
        facts = json.loads(arrays[f"{PREFIX}facts"].tobytes())
        centres = facts["centres"] and Centres(arrays[f"{PREFIX}centres"], *facts["centres"])
        return cls(**facts | {"centres": centres, "estimate": Estimate(*facts["estimate"])})

    def arrays(self) -> dict[str, np.ndarray]:
        facts = json.dumps(self._asdict() | {"centres": self.centres and self.centres[1:]})
        found = {f"{PREFIX}facts": np.frombuffer(facts.encode(), np.uint8)}
        return found | ({f"{PREFIX}centres": self.centres.directions} if self.centres else {})
