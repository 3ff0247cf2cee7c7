"""Where a backbone's weights are, under what licence, and how they come to this machine."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from r3cgan_tf.errors import UserError, first_line

HUB = "hf://"
SMALL, BASE, RESNET50 = "dinov2_small", "dinov2_base", "resnet50"
NAMED = {
    SMALL: "hf://facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
    BASE: "hf://facebook/dinov2-base@f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "resnet18": "hf://timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "efficientnet_b0": "hf://timm/efficientnet_b0.ra_in1k@1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
}
_NAMED_CRITICS = {
    RESNET50: "hf://timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef",
}
_NAMED_LICENCE = "apache-2.0"  # of each, by its model card
_OPTIONAL_FILES = "README.md", "preprocessor_config.json", "image_converter.json"


class Source(NamedTuple):
    address: str  # with its revision, or an absolute path
    path: Path  # a folder with config.json, or a .keras file
    licence: str

    def config(self) -> dict[str, Any]:
        return dict(json.loads((self.path / "config.json").read_bytes()))


class Role(NamedTuple):
    flag: str
    named: dict[str, str]
    without: str  # what becomes of a run that has none


BACKBONE = Role("backbone", NAMED, "trains from scratch and is far worse on photos")
CRITIC = Role("critic", _NAMED_CRITICS, "gives the same classifier and far worse samples")


@contextlib.contextmanager
def explained(source: Source, role: Role = BACKBONE) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # three libraries read these files, each with its own errors
        cause = first_line(error)
        raise UserError(f"{source.address} cannot be used as a {role.flag}: {cause}") from None


def find(name: str, role: Role = BACKBONE) -> Source:
    """From a name, an address or a path. A pinned revision that is cached needs no network."""
    address = role.named.get(name, name)
    if address.startswith(HUB):
        return _download(address, role)
    path = Path(name).expanduser().resolve()
    if not ((path / "config.json").is_file() or (path.suffix == ".keras" and path.is_file())):
        raise UserError(
            f"--{role.flag}={name} is no folder with a config.json, no .keras file, no {HUB} "
            f"address and none of auto, none, {', '.join(role.named)}."
        )
    return Source(str(path), path, _licence(path / "README.md"))


def _download(address: str, role: Role) -> Source:
    import huggingface_hub as hub

    hub.logging.set_verbosity_error()
    repository, _, pinned = address.removeprefix(HUB).partition("@")
    named, revision = address in role.named.values(), pinned or None
    try:
        if not hub.try_to_load_from_cache(repository, "config.json", revision=revision):
            # With no network this fails at once, where a download would try for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, "config.json", revision=revision))
        folder = Path(hub.hf_hub_download(repository, "config.json", revision=revision)).parent
        source = Source(f"{HUB}{repository}@{folder.name}", folder, _NAMED_LICENCE)
        weights = (
            "model.weights.h5" if "registered_name" in source.config() else "model.safetensors"
        )
        hub.hf_hub_download(repository, weights, revision=folder.name)
        for extra in () if named else _OPTIONAL_FILES:
            with contextlib.suppress(hub.errors.EntryNotFoundError):
                hub.hf_hub_download(repository, extra, revision=folder.name)
    except Exception as error:  # network and hub errors share no base class
        raise UserError(
            f"Could not download {repository} ({first_line(error)[:80]}). Go online once, or copy "
            f"config.json and model.safetensors from huggingface.co/{repository} into a folder "
            f"and give that as --{role.flag}.\n"
            f"Or go on with --{role.flag}=none, which {role.without}."
        ) from None
    return source if named else source._replace(licence=_licence(folder / "README.md"))


def _licence(card: Path) -> str:
    from huggingface_hub import metadata_load

    stated = (metadata_load(card) or {}).get("license") if card.is_file() else None
    return str(stated or "not stated")
