"""Reads and merges config files, remembering where each key was written."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from perfatlas.core.errors import InputError
from perfatlas.core.reading.text import read_text

MAX_CONFIG_BYTES = 16 * 2**20
# Counted with aliases expanded, so that a small file cannot unfold into a huge one.
MAX_CONFIG_VALUES = 500_000
MAX_CONFIG_DEPTH = 20
PROJECT_CONFIGS = (Path("config/config.yaml"), Path("config.yaml"))
MERGE_TAG = "tag:yaml.org,2002:merge"
NULL_TAG = "tag:yaml.org,2002:null"
BOOL_TAG = "tag:yaml.org,2002:bool"

Key = tuple[str | int, ...]


@dataclass
class RawConfig:
    """Config before validation."""

    values: dict[str, Any] = field(default_factory=dict)
    places: dict[Key, str] = field(default_factory=dict)

    def merge(self, values: Mapping[str, Any], places: Mapping[Key, str]) -> None:
        """As Snakemake does: mappings merge, and all else is replaced."""
        self.values = _merged(self.values, values)
        self.places.update(places)

    def error(self, key: Key, problem: str) -> InputError:
        known = (key[:length] for length in range(len(key), 0, -1) if key[:length] in self.places)
        place = self.places.get(next(known, ()), "config")
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")
        return InputError(f"{place}: {dotted}: {problem}")


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], value) if both else value
    return merged


class _Reader:
    """Turns YAML's nodes into lists, dicts and text.

    Scalars stay text, but for null, true and false, and the config models convert them. So a name such as
    `no`, `007` or `1.10` keeps its spelling, and `1e-8` is a number where one is wanted.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.places: dict[Key, str] = {}
        self.count = 0

    def read(self, node: yaml.Node, key: Key = ()) -> Any:
        self.count += 1
        if self.count > MAX_CONFIG_VALUES or len(key) > MAX_CONFIG_DEPTH:
            raise _too_large(self.path)
        self.places.setdefault(key, self._place(node))
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*key, index)) for index, item in enumerate(node.value)]
        if node.tag == BOOL_TAG and node.value.lower() in ("true", "false"):
            return node.value.lower() == "true"
        return None if node.tag == NULL_TAG else node.value

    def _mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name, value in node.value:
            if name.tag == MERGE_TAG:
                bases = self.read(value, (*key, "<<"))
                for base in bases if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise InputError(f"{self._place(name)}: '<<' needs a mapping.")
                    inherited = base | inherited
            elif not isinstance(name, yaml.ScalarNode):
                raise InputError(
                    f"{self._place(name)}: a key must be a name. Put quotes around text with braces."
                )
            elif name.value in own:
                raise InputError(f"{self._place(name)}: '{name.value}' is given twice. Keep one.")
            else:
                self.places[(*key, name.value)] = self._place(name)
                own[name.value] = self.read(value, (*key, name.value))
        return inherited | own

    def _place(self, node: yaml.Node) -> str:
        return f"{self.path}, line {node.start_mark.line + 1}"


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path}: more than {MAX_CONFIG_VALUES:,} values, or {MAX_CONFIG_DEPTH} levels of them."
    )


def _check_size(path: Path, text: str) -> None:
    """Counts with the C parser, which builds nothing. The Python one words a syntax error better."""
    values = 0.0
    shares = [1.0]  # for each open collection: half of a mapping's nodes are keys
    with suppress(yaml.YAMLError):
        for event in yaml.parse(text, yaml.CSafeLoader):
            values += shares[-1] * isinstance(event, yaml.NodeEvent)
            if isinstance(event, yaml.CollectionStartEvent):
                shares.append(0.5 if isinstance(event, yaml.MappingStartEvent) else 1)
            elif isinstance(event, yaml.CollectionEndEvent):
                shares.pop()
            if values > MAX_CONFIG_VALUES or len(shares) > MAX_CONFIG_DEPTH + 2:
                raise _too_large(path)


def _read_file(path: Path) -> tuple[dict[str, Any], dict[Key, str]]:
    text = read_text(path, MAX_CONFIG_BYTES).replace("\xa0", " ")
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and holds none inside text
    _check_size(path, text)
    reader = _Reader(path)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}.") from None
    values = reader.read(root) if root else None
    if not isinstance(values, dict | None):
        raise InputError(f"{path}, line 1: a config holds `key: value` lines, such as `locality:`.")
    return values or {}, reader.places


def read_config(files: Sequence[Path] = (), overrides: Mapping[str, Any] | None = None) -> RawConfig:
    """The project's config, if it has one; over it `files`; over those, `overrides` from the command line."""
    own = [path for path in PROJECT_CONFIGS if path.is_file()]
    if len(own) > 1 and not files:
        raise InputError(f"Both {own[0]} and {own[1]} exist. Keep one, or choose with --configfile.")
    config = RawConfig()
    for path in [*own[:1], *files]:
        config.merge(*_read_file(path))
    if overrides:
        config.merge(overrides, dict.fromkeys(_leaves(overrides), "--config"))
    return config


def _leaves(values: Mapping[str, Any], key: Key = ()) -> list[Key]:
    return [
        leaf
        for name, value in values.items()
        for leaf in (_leaves(value, (*key, name)) if isinstance(value, Mapping) else [(*key, name)])
    ]
