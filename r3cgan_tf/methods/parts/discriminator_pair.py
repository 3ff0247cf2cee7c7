"""D1 and D2 of a triangle game, and the passes through them that one step needs."""

from typing import NamedTuple

import numpy as np
from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.config import Task
from r3cgan_tf.losses import binary_cross_entropy as bce
from r3cgan_tf.methods import options
from r3cgan_tf.methods.contract import Part, Terms
from r3cgan_tf.methods.parts.discriminator import trunk
from r3cgan_tf.methods.parts.guesses import Guesses
from r3cgan_tf.methods.parts.pairs import Pairs, joined, real_with_generated, shown
from r3cgan_tf.networks.discriminators import ProjectionHead
from r3cgan_tf.tensors import Draws, Tensor


class Verdicts(NamedTuple):
    """Logits, by the name of the pairs that were judged, and D1's maps."""

    d1: dict[str, Tensor]
    d2: dict[str, Tensor]
    real_maps: list[Tensor]  # their first rows are of the pseudo-labelled images
    generated_maps: list[Tensor]

    def on_classifier(self, guesses: Guesses) -> Tensor:
        """C's adversarial term, on the pseudo-labelled pairs that were judged."""
        d1, d2 = self.d1["pseudo"], self.d2["pseudo"]
        return losses.classifier_adversarial(guesses.confidence[: d1.shape[0]], d1, d2)


def watched(guesses: Guesses, generated: Pairs, logits: Tensor) -> dict[str, Tensor]:
    """What is logged of a triangle game. The `logits` are C's, of the generated images."""
    return {
        "pseudo_label_confidence": ops.mean(guesses.confidence),
        "generated_accuracy": 100 * losses.accuracy(generated.y, logits),
    }


def teams(s: options.Triangle) -> list[tuple[str, ...]]:
    """G and C share one term. At equal weights, one backward pass through C serves both."""
    if s.generated_weight == s.semantic_weight > 0:
        return [("generator", "classifier"), ("discriminators",)]
    return [("generator",), ("classifier",), ("discriminators",)]


def pseudo_is_real(s: options.Triangle, task: Task) -> bool:
    """With every image labelled, there is no guess for D1 to call fake."""
    return s.pseudo_pairs == "real" or task.fully_labelled


class DiscriminatorPair(Part):
    def __init__(self, settings: options.Triangle, task: Task) -> None:
        super().__init__()
        self.settings = s = settings
        self.trunks = [trunk(f"trunk{i}", s, task) for i in (1, 2)[: 2 - s.shared_trunk]]
        redundant = s.pseudo_pairs == "real" and s.shared_trunk and not s.adversarial_weight
        self.has_d2 = s.redundant_d2 or not redundant
        self.heads = [
            ProjectionHead(f"d{i}", self.trunks[0].units, task.classes, s.logit_scale)
            for i in (1, 2)[: 1 + self.has_d2]
        ]
        self.players["discriminators"] = [*self.trunks, *self.heads]

    def contest(
        self,
        labelled: Pairs | None,
        pseudo: Pairs,
        generated: Pairs,
        draws: Draws,
        mixing: options.MixesForD | None = None,
    ) -> tuple[Terms, Terms, Verdicts]:
        """G's terms and the discriminators'. With no `labelled`, the `pseudo` pairs are real."""
        count = generated.x.shape[0]
        if labelled is None:
            pseudo, others, targets = pseudo.first(count), {}, {"pseudo": 1}
        else:
            others, targets = {"labelled": labelled}, {"labelled": 1, "pseudo": 0}
        if mixing:
            real = [*others.values(), pseudo]
            others["mixed"], mostly_real = real_with_generated(real, generated, mixing, draws)
        d1, d2, *_ = verdicts = self.judge(pseudo, generated, others, draws)
        d = {f"d1_{name}": bce(t, d1[name]) for name, t in (targets | {"generated": 0}).items()}
        if mixing:  # a mix counts as much as a generated image
            d["d1_mixed"] = mostly_real.shape[0] / count * bce(mostly_real, d1["mixed"])
        if not self.has_d2:  # whose term for G was this one again
            return {"d1": 2 * bce(1, d1["generated"])}, d, verdicts
        d |= {"d2_pseudo": bce(0, d2["pseudo"]), "d2_generated": bce(1, d2["generated"])}
        return {"d1": bce(1, d1["generated"]), "d2": bce(0, d2["generated"])}, d, verdicts

    def judge(
        self, pseudo: Pairs, generated: Pairs, others: dict[str, Pairs], draws: Draws
    ) -> Verdicts:
        """Both judge `pseudo` and `generated`. Only D1 judges the `others`."""
        s, named, count = self.settings, {"pseudo": pseudo, **others}, pseudo.x.shape[0]
        fixed = joined(list(named.values()))
        x, x_z = shown([fixed.x, generated.x], s, draws)
        maps, maps_z = self.trunks[0]([x, x_z])
        logits, logits_z = self.heads[0]([maps[-1], maps_z[-1]], [fixed.y, generated.y])
        ends = np.cumsum([pairs.x.shape[0] for pairs in named.values()]).tolist()
        d1 = {name: logits[a:b] for name, a, b in zip(named, [0, *ends], ends, strict=False)}
        if not self.has_d2:
            return Verdicts(d1 | {"generated": logits_z}, {}, maps, maps_z)
        if s.shared_trunk:
            last = [maps[-1][:count], maps_z[-1]]
        else:
            last = [each[-1] for each in self.trunks[1]([x[:count], x_z])]
        d2_u, d2_z = self.heads[1](last, [pseudo.y, generated.y])
        d2 = {"pseudo": d2_u, "generated": d2_z}
        return Verdicts(d1 | {"generated": logits_z}, d2, maps, maps_z)
