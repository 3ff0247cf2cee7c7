"""Any `keras.Model` as one of the package's networks.

The model is used as a pure function of weights that are kept here. So it needs no clone, it is
never trained in place, and it need not have been made in a strategy's scope.
"""

import contextlib
import types
from collections.abc import Iterator, Mapping
from typing import Any, Self

import keras
from keras import ops

from r3cgan_tf.errors import UserError, first_line
from r3cgan_tf.networks import architecture, groups, plain
from r3cgan_tf.networks.layers import BatchNorm, Network, saveable
from r3cgan_tf.networks.taps import tapped
from r3cgan_tf.tensors import Tensor, fresh_state


def seed_states(model: keras.Model) -> list[keras.Variable]:
    weights = set(map(id, model.weights))
    return [each for each in model.variables if id(each) not in weights]


@contextlib.contextmanager
def added_losses(players: Mapping[str, list[keras.Model]]) -> Iterator[dict[str, list[Tensor]]]:
    """What each player's layers ask for by `add_loss`, in the passes that train them."""
    found: dict[str, list[Tensor]] = {player: [] for player in players}
    given = [(p, each) for p, own in players.items() for each in own if isinstance(each, Given)]
    for player, network in given:
        network.asked.losses = found[player]
    try:
        yield found
    finally:
        for _, network in given:
            network.asked.losses = None


class Given(Network):
    """Starts from the weights that the built `model` has now."""

    role = "network"
    inner: types.SimpleNamespace  # where Keras neither tracks nor saves the model

    def __init__(self, name: str, model: keras.Model, original: Self | None = None) -> None:
        """A twin shares the frozen weights of its `original`."""
        super().__init__(name)
        if original:
            self.inner = original.inner
        else:
            self.inner = types.SimpleNamespace(model=model, function=self._function(model))
            self.inner.changing = self._changing()
        self.asked = types.SimpleNamespace(losses=None)
        self.seeds = keras.random.SeedGenerator(0)
        self.own: list[keras.Variable] = []
        learnt = set(map(id, model.trainable_weights))
        for index, weight in enumerate(model.weights):
            trainable = id(weight) in learnt
            if original and not trainable and index not in self.inner.changing:
                self.own.append(original.own[index])
            else:
                self.own.append(self._copy(weight, f"weight{index}", trainable))
        self.passes = self.add_weight((), "zeros", trainable=False, name="passes")  # that were kept

    def run(self, *inputs: Any, training: bool, keeps: bool) -> Any:
        """Unless it `keeps` what the pass changed, the next has the same statistics and dropout."""
        if plain.is_symbolic(keras.tree.flatten(inputs)[0]):
            return self._plain_copy()(*inputs, training=False)
        model, seeds = self.inner.model, seed_states(self.inner.model)
        values = [ops.convert_to_tensor(each) for each in self.own]
        stream = ops.convert_to_tensor(self.seeds.state) if training else [0, 0]
        state = [*zip(model.weights, values, strict=True), (self.seeds.state, stream)]
        with keras.StatelessScope(state, collect_losses=True) as scope:
            for seed in seeds:
                seed.assign(fresh_state(self.seeds))
            outputs = self.inner.function(*inputs, training=training)
        if keeps and self.asked.losses is not None:
            self.asked.losses += [ops.sum(ops.cast(each, "float32")) for each in scope.losses]
        if keeps:
            self.seeds.state.assign(scope.get_current_value(self.seeds.state))
            self.passes.assign(self.passes + 1)
            for index, rate in self.inner.changing.items():
                old, new = values[index], scope.get_current_value(model.weights[index])
                if rate:
                    wanted = ops.maximum(1 / self.passes, max(rate, 1 - BatchNorm.MOMENTUM))
                    new = old + wanted / rate * (new - old)
                self.own[index].assign(ops.stop_gradient(new))
        return outputs

    def statistics(self) -> list[keras.Variable]:
        return [self.own[index] for index in self.inner.changing]

    def twin(self, name: str) -> Self:
        return self.remade(name=name, original=self)

    def parameter_groups(self) -> list[groups.Group]:
        own = dict(zip(map(id, self.inner.model.weights), self.own, strict=True))
        return [
            group._replace(variables=[own[id(each)] for each in group.variables])
            for group in groups.declared_by(self.inner.model)
        ]

    def finalize_state(self) -> None:
        """Layers such as `Normalization` compute from constants that they take from weights."""
        own = dict(zip(map(id, self.inner.model.weights), self.own, strict=True))
        for layer in self.inner.model._flatten_layers():
            if hasattr(layer, "finalize_state"):
                layer.set_weights([own[id(each)].numpy() for each in layer.weights])
                layer.finalize_state()

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        self.finalize_state()

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"model": architecture.as_text(self.inner.model)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**config | {"model": architecture.from_text(config["model"], cls.role)})

    def _plain_copy(self) -> Any:
        """The user's own architecture, with these weights."""
        model = architecture.from_text(architecture.as_text(self.inner.model), self.role)
        function = self._function(model)
        model.set_weights([each.numpy() for each in self.own])
        for layer in model._flatten_layers():
            getattr(layer, "finalize_state", lambda: None)()
        return function

    def _examples(self) -> list[Any]:
        """Inputs to try the model on. With none, any weight that is not trained may change."""
        return []

    def _function(self, model: keras.Model) -> Any:
        if not isinstance(model, keras.Model):
            raise UserError(f"The {self.role} must be a keras.Model, not a {type(model).__name__}.")
        if not (examples := self._examples()):
            return model
        try:
            model(*examples, training=False)
        except Exception as error:  # whatever its author raises
            shapes = keras.tree.map_structure(lambda x: str(tuple(x.shape)), examples[0])
            raise UserError(
                f"The {self.role} cannot be called on a batch of {shapes}: {first_line(error)}"
            ) from error
        return tapped(model, examples[0])

    def _changing(self) -> dict[int, float]:
        """The weights that a pass in training assigns, each with its rate if it is batch norm's.

        At its own rate, that would need thousands of steps to forget its start.
        """
        model, examples = self.inner.model, self._examples()
        with keras.StatelessScope([(v, ops.copy(v.value)) for v in model.variables]) as scope:
            before = {id(v): scope.get_current_value(v) for v in model.non_trainable_weights}
            if examples:
                model(*examples, training=True)
        rates = {
            id(weight): 1 - layer.momentum
            for layer in model._flatten_layers()
            if isinstance(layer, keras.layers.BatchNormalization)
            for weight in (layer.moving_mean, layer.moving_variance)
        }
        return {
            index: rates.get(id(v), 0.0)
            for index, v in enumerate(model.weights)
            if id(v) in before and (not examples or scope.get_current_value(v) is not before[id(v)])
        }

    def _copy(self, weight: keras.Variable, name: str, trainable: bool) -> keras.Variable:
        value, rules = weight.numpy(), ("regularizer", "constraint")
        return self.add_weight(
            tuple(weight.shape),
            lambda *_, **__: ops.convert_to_tensor(value, weight.dtype),
            dtype=weight.dtype,
            trainable=trainable,
            name=name,
            **{rule: getattr(weight, rule) for rule in rules},
        )


@saveable
class Twin(Given):
    """Is called as its model is. It holds the average of a model that trains in place."""

    def call(self, *inputs: Tensor, training: bool = False) -> Any:
        return self.run(*inputs, training=training, keeps=training)
