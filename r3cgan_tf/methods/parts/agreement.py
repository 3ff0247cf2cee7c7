"""Mean Teacher's terms, which other methods add to."""

from keras import ops

from r3cgan_tf import losses
from r3cgan_tf.methods.contract import Batch, Terms
from r3cgan_tf.methods.parts.mean_classifier import WithClassifier
from r3cgan_tf.methods.parts.views import view
from r3cgan_tf.networks.classifiers import Prediction
from r3cgan_tf.tensors import Draws, Tensor


def with_teacher(
    method: WithClassifier, batch: Batch, draws: Draws, progress: Tensor
) -> tuple[Terms, Prediction, Prediction]:
    """The terms, and what the student and the teacher say of their own unlabelled views."""
    s, c = method.settings, method.c
    taught = c.teacher(view(batch.x_u, s, draws), draws=draws, training=True)
    terms, (said,) = c.learn(batch, draws, view(batch.x_u, s, draws))
    gap = losses.mean_squared_error(ops.softmax(taught.logits), ops.softmax(said.logits))
    terms["consistency"] = method.ramp(progress) * s.unlabelled_weight * gap
    return terms, said, taught
