"""The JSON files in which other tools keep labels, as the rows of a table."""

import json
from typing import Any

from r3cgan_tf.data.tables import Row
from r3cgan_tf.errors import UserError

SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_rows(text: str, name: str) -> list[Row]:
    """With a header. None, if it has no shape that holds labels."""
    try:
        if name.lower().endswith(".json"):
            content = json.loads(text)
        else:
            content = [json.loads(line) for line in text.splitlines() if line.strip()]
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is not JSON: {error}.") from None
    try:
        records = _records(content)
        header = list({key: None for record in records for key in record})
        cells = [[_cell(record.get(key)) for key in header] for record in records]
    except TypeError, KeyError, IndexError, AttributeError, ValueError:
        return []
    return [Row(number, row) for number, row in enumerate([header, *cells])]


def _records(content: Any) -> list[dict[str, Any]]:
    if isinstance(content, list):
        return [_record(each) for each in content]
    if "labels" in content:  # StyleGAN's and FiftyOne's
        records = _records(content["labels"])
        if classes := content.get("classes"):
            return [r | {"label": classes[r["label"]]} if _is_number(r) else r for r in records]
        return records
    if all(isinstance(value, dict) for value in content.values()):
        return [{"file": file, **record} for file, record in content.items()]
    if all(isinstance(value, list) and len(value) > 1 for value in content.values()):
        return [{"file": file, "label": key} for key, own in content.items() for file in own]
    return _records([list(pair) for pair in content.items()])


def _is_number(record: dict[str, Any]) -> bool:
    return type(record["label"]) is int and record["label"] >= 0


def _record(entry: Any) -> dict[str, Any]:
    if isinstance(entry, list):
        file, label = entry
        return {"file": file, "label": label}
    if not {"data", "annotations"} <= entry.keys():
        return dict(entry)
    done = (each for each in entry["annotations"] if not each.get("was_cancelled"))  # Label Studio
    chosen = {c for each in done for r in each["result"] for c in r["value"].get("choices", ())}
    return {**entry["data"], "choice": sorted(chosen)}


def _cell(value: Any) -> str:
    if isinstance(value, list) and len(value) < 2:
        return _cell(value[0]) if value else ""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value).strip()
