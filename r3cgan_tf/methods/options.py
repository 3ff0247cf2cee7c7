"""The options that several methods share, in groups. It imports no framework.

A method's `Options` extends the groups of the parts that it is made of, and adds its own.
"""

from r3cgan_tf.config import MAX_BATCH, Settings, choice, number, switch, text

_MAX_WIDTH = 1024


class Convolutional(Settings):
    networks: str = choice("The family of networks.", "paper", "compact", "residual", shapes=True)


class Mixing(Settings):
    mix: str = choice("How two images are mixed.", "cutmix", "mixup")
    alpha: float = number(0.2, "Mixing shares come from Beta(alpha, alpha).", 0.01, 100)


class Labelled(Settings):
    labelled_weight: float = number(1.0, "Of C's term on labelled images.")


class Unlabelled(Settings):
    unlabelled_weight: float = number(1.0, "Of C's term on unlabelled images.")


class Ramped(Settings):
    """For `Method.ramp`."""

    ramp: float = number(0.25, "The share of the run over which weights ramp in.", 0.001, 1)


class Staged(Settings):
    pretraining: float = number(0.9, "The share of a run for the first of two stages.", 0.01, 0.99)


class Encoding(Convolutional):
    classifier_width: int = number(128, "Scales C's channels.", 4, _MAX_WIDTH, shapes=True)


class Classifying(Encoding, Mixing, Labelled):
    """For `MeanClassifier`."""

    dropout: float = number(0.5, "After each of C's pooling layers.", high=0.9)
    teacher_decay: float = number(0.99, "Of C's moving average; eta in Eq. 7.", high=1)
    r3_classifier: bool = switch(False, "C learns from mixes across classes (Eq. 3-6).")


class Pretrainable(Settings):
    """For a method with a `MeanClassifier`, and with no generator or one that takes a label."""

    backbone: str = text(
        "none",
        "The pretrained network that C begins from: auto, none, dinov2_small, dinov2_base, "
        "resnet18, efficientnet_b0, an hf:// address or a path. Default: auto, which is none for "
        "the named data sets and for images of up to 32 pixels.",
    )
    classifier_size: int = number(0, "The side that a backbone sees. 0: by the budget.", high=512)
    fine_tune: str = choice("auto is yes on a GPU, or from 30 minutes.", "auto", "yes", "no")
    pretrained_batch: int = number(
        8, "Labelled images, and others, in a step through a backbone.", 2, MAX_BATCH
    )


class Confident(Ramped):
    """For `confidence_terms`."""

    entropy_weight: float = number(0.0, "Of the entropy of C's guesses.")
    balance_weight: float = number(0.0, "Of the gap between guessed and labelled class shares.")


class Consistent(Classifying, Unlabelled, Ramped):
    """For a classifier with one term on unlabelled images, which ramps in."""


class Sharpened(Settings):
    temperature: float = number(0.5, "Under 1, it makes guesses surer.", 0.01, 1)


class Rotating(Settings):
    rotation_weight: float = number(1.0, "Of C's term for telling how an image was turned.")


class Paired(Settings):
    pair_weight: float = number(1.0, "Of the term that brings images of one class together.")


class Aligned(Settings):
    """For `aligner`."""

    alignment: float = number(0.0, "Pulls pseudo-labels toward the labelled class shares.", high=4)
    class_shares: str = choice(
        "free lets the pull go where the images plainly have other shares.", "labelled", "free"
    )


class Thresholded(Settings):
    threshold: float = number(0.6, "The confidence at which C learns a pseudo-label.", high=1)


class PseudoLabels(Aligned, Thresholded): ...


class Decoding(Settings):
    """For any player called `generator`."""

    latent: int = number(100, "The length of z.", 1, _MAX_WIDTH, shapes=True)
    generator_width: int = number(128, "Scales G's channels.", 4, _MAX_WIDTH, shapes=True)
    generator_lr: float = number(3e-4, "G's peak learning rate.")
    generator_momentum: float = number(0.5, "G's beta 1.", high=0.999)
    gan_decay: float = number(0.0, "Weight decay on G's and the discriminators' kernels.")


class Generating(Convolutional, Decoding):
    """For a `MeanGenerator` that takes no label."""

    generated_batch: int = number(
        128, "Generated images: at most as many as unlabelled.", 2, MAX_BATCH
    )
    generator_average: float = number(0.0, "G is served averaged over this share of the run.")


class GeneratingByClass(Generating):
    label_gain: float = number(3.0, "Of the label against z, in a compact or residual G.", 0.01)


class Judged(Generating):
    augment_discriminators: bool = switch(False, "Judged images are moved and flipped first.")


class Discriminating(Judged):
    """For `Discriminator`, and any player called `discriminators`."""

    discriminator_width: int = number(128, "Scales D's channels.", 4, _MAX_WIDTH, shapes=True)
    logit_scale: float = number(1.0, "Multiplies D's logits.", 0.01)
    discriminator_lr: float = number(3e-4, "The discriminators' peak learning rate.")
    discriminator_momentum: float = number(0.5, "The discriminators' beta 1.", high=0.999)


class MixesForD(Mixing):
    r3_discriminator: bool = switch(True, "D1 learns from real-generated mixes (Eq. 11-14).")
    mixed_batch: int = number(128, "Mixes for D1: at most as many as generated.", 1, MAX_BATCH)


class Semantic(Settings):
    semantic_weight: float = number(0.1, "Of G's term for being classed as it was asked (Eq. 2).")


class ThreePlayers(Classifying, GeneratingByClass, Discriminating, Ramped):
    """Where C's guesses and G's images are both judged as pairs."""

    pseudo_pairs: str = choice("What pseudo-labelled images are to D1.", "fake", "real")
    adversarial_weight: float = number(0.01, "Of C's adversarial term (Eq. 9).")
    generated_weight: float = number(0.1, "Of C's term on generated pairs (Eq. 8).")


class Triple(ThreePlayers, Confident):
    """For `Referee`."""


class Triangle(ThreePlayers, Semantic):
    """For `DiscriminatorPair`."""

    shared_trunk: bool = switch(False, "D1 and D2 are two heads on one trunk.", shapes=True)
    redundant_d2: bool = switch(True, "Keep D2 even where it is asked D1's own question.")


class Paper(Triangle, MixesForD, Unlabelled):
    """For R3-CGAN's game as it was published."""


class Criticised(Pretrainable):
    critic: str = text(
        "none",
        "The frozen ResNet-50 that judges G beside a backbone: auto, none, resnet50, an hf:// "
        "address or a folder. Default: auto, which is resnet50 unless the backbone is local.",
    )


class Moments(Settings):
    moment_weight: float = number(0.0, "Of G's terms that match feature moments.")


class Projected(
    Criticised, GeneratingByClass, Discriminating, MixesForD, Semantic, Moments, Ramped
):
    """For `PhotoGame`."""


class TwoPlayers(Classifying, Judged, Unlabelled):
    instance_noise: float = number(0.0, "On the images that C tells real from generated.", high=2)


class Matching(Settings):
    feature_weight: float = number(1.0, "Of G's term that matches the means of features.")


class FeatureMatching(TwoPlayers, Matching):
    minibatch_discrimination: bool = switch(False, "D compares a batch's images.", shapes=True)


class Probed(Discriminating, Staged):
    """For the base class of that name."""


class Autoencoding(Decoding, Labelled, Confident, Staged):
    """For `Autoencoder`, with a classifier on its codes."""


class Shared(Paper, Triple, FeatureMatching, PseudoLabels, Staged):
    """All of the above, for a method that declares no `Options`."""

    r3_classifier: bool = switch(True, Classifying.options()["r3_classifier"].metadata["help"])
