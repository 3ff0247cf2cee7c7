"""A run's networks from its record, and what a record needs to say of them for that."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from r3cgan_tf.config import Settings
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import assembly, registry
from r3cgan_tf.methods.contract import Method, Served
from r3cgan_tf.networks import architecture, variables
from r3cgan_tf.networks.given import Given
from r3cgan_tf.networks.layers import Network
from r3cgan_tf.runs.record import Record

Arrays = Mapping[str, np.ndarray]

_OURS = "r3cgan_tf>"  # how Keras's names for the package's networks begin


class Networks(NamedTuple):
    """Those that are served."""

    classifier: Served
    generator: Served | None
    by_class: bool
    variables: dict[str, keras.Variable]  # by their names in a checkpoint


def described(record: Record, method: Method) -> Record:
    given = {
        role: {
            "signature": architecture.signature(network.inner.model),
            "architecture": architecture.as_text(network.inner.model),
        }
        for role, network in assembly.given_networks(method).items()
    }
    names = {id(variable): name for name, variable in method.variables().items()}
    roles = {"classifier": method.classifier, "generator": method.generator}
    served = {role: _entry(each, names, given) for role, each in roles.items() if each is not None}
    whole = served | {"by_class": method.by_class} if all(served.values()) else None
    settings = {**method.settings.of(record.settings).values(), **record.settings}
    return dataclasses.replace(record, settings=settings, given=given, served=whole)


def _entry(network: Served, names: Mapping[int, str], given: Mapping[str, Any]) -> Any:
    kind = keras.saving.get_registered_name(type(network))
    if not kind.startswith(_OURS) or (isinstance(network, Given) and network.role not in given):
        return None
    assert isinstance(network, Network)
    arguments = {k: v for k, v in vars(network.made_with).items() if k not in ("model", "original")}
    return {
        "kind": kind,
        "arguments": arguments,
        "weights": [names[id(w)] for w in network.weights],
    }


def settings_of(record: Record, given: Mapping[str, Any]) -> Settings:
    """An option that is newer than the run has its default, under which runs are as before."""
    settings = registry.settings_class(record.method).of(record.settings)
    return dataclasses.replace(settings, given=makers(record, given))


def makers(record: Record, given: Mapping[str, Any]) -> dict[str, assembly.Maker]:
    """Of the run's own networks, but for those that the user has `given` again."""
    stored = {k: architecture.maker(each["architecture"], k) for k, each in record.given.items()}
    return stored | assembly.makers(given)


def check_given(record: Record, networks: Mapping[str, Given]) -> None:
    for role, network in networks.items():
        stored = record.given.get(role, {}).get("signature")
        if stored != architecture.signature(network.inner.model):
            raise UserError(f"The run was started with another {role}. Use another run_dir.")


def whole_method(record: Record, arrays: Arrays, given: Mapping[str, Any]) -> Method:
    method = assembly.build(settings_of(record, given), record.task)
    check_given(record, assembly.given_networks(method))
    variables.restore(method.networks(), method.variables(), arrays)
    return method


def served(record: Record, arrays: Arrays, given: Mapping[str, Any]) -> Networks:
    """With no discriminator, student or method, where the record allows."""
    if unknown := sorted(set(given) - set(record.given)):
        raise UserError(f"The run was started with another {unknown[0]}. Use another run_dir.")
    if not record.served:
        method = whole_method(record, arrays, given)
        return Networks(method.classifier, method.generator, method.by_class, method.variables())
    found: dict[str, Network] = {}
    named: dict[str, keras.Variable] = {}
    for role in ("classifier", "generator"):
        if entry := record.served.get(role):
            found[role] = _network(record, entry, makers(record, given))
            named |= dict(zip(entry["weights"], found[role].weights, strict=True))
    variables.restore(found.values(), named, arrays)
    return Networks(found["classifier"], found.get("generator"), record.served["by_class"], named)


def _network(record: Record, entry: Mapping[str, Any], made: Mapping[str, Any]) -> Network:
    kind, arguments = keras.saving.get_registered_object(entry["kind"]), entry["arguments"]
    if not (entry["kind"].startswith(_OURS) and kind):
        raise UserError(f"This release has no network {entry['kind']!r}. Upgrade r3cgan.")
    if not issubclass(kind, Given):
        return kind(**arguments)
    facts = record.task.shape, arguments["classes"], record.settings.get("latent", 0)
    network = kind(model=made[kind.role](*facts), **arguments)
    check_given(record, {kind.role: network})
    return network
