"""Load and validate model files, with errors that name the file and the key."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from scorewatch.common.errors import ScorewatchError, UsageError, describe_error
from scorewatch.config.model import Model
from scorewatch.config.section import suggest_choice

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000
_NULL_SCALARS = ("", "~", "null")


class LoadedModels(NamedTuple):
    models: list[Model]
    # The error message of each invalid file.
    faults: dict[Path, str]


def load_model(path: Path) -> Model:
    return validate_model_settings(read_model_settings(path), path)


def validate_model_settings(settings: dict[str, Any], path: Path | None = None) -> Model:
    """Build a `Model` from `settings`, or raise UsageError with the first 10 validation errors.

    `path` is the model file. It prefixes each error, and relative paths resolve against its
    directory.
    """
    try:
        return Model.model_validate(settings, context=path and {"folder": path.absolute().parent})
    except ValidationError as error:
        prefix = f"{path}: " if path else ""
        raise UsageError(
            "\n".join(prefix + _format_validation_error(details) for details in error.errors()[:10])
        ) from None


def list_model_files(directory: Path) -> list[Path]:
    """Return the YAML files in `directory`, sorted, excluding hidden files."""
    return sorted(path for path in directory.glob("[!.]*") if path.suffix in (".yaml", ".yml"))


def load_model_directory(
    directory: Path, check: Callable[[Model], object] = lambda _: None
) -> LoadedModels:
    """Return the valid models in `directory`, and an error message for each other file.

    `check` is called with each model, and rejects it by raising. Files that share a model name are
    all rejected.
    """
    models_by_name: dict[str, dict[Path, Model]] = defaultdict(dict)
    error_by_file = {}
    for file in list_model_files(directory):
        try:
            model = load_model(file)
            check(model)
            models_by_name[model.name][file] = model
        except Exception as error:
            prefix = "" if isinstance(error, ScorewatchError) else f"{file}: "
            error_by_file[file] = prefix + describe_error(error)
    for name, files in models_by_name.items():
        if len(files) > 1:
            message = f"{' and '.join(map(str, files))} share the name {name!r}. Keep one of them."
            error_by_file |= dict.fromkeys(files, message)
    valid_models = [
        valid_model
        for files in models_by_name.values()
        if len(files) == 1
        for valid_model in files.values()
    ]
    return LoadedModels(valid_models, error_by_file)


def read_model_settings(path: Path) -> dict[str, Any]:
    """Parse the YAML at `path` with scalars as strings, so `No` and `2026.10` are not coerced."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"a model file may hold {MAX_BYTES:,} bytes at most")
        _validate_nesting_depth(content)
        root = yaml.compose(content, Loader=yaml.CBaseLoader)
        if not isinstance(root, yaml.MappingNode):
            raise ValueError("expected keys such as 'name' and 'score'")
        return _convert_node(root, count(), 0)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise UsageError(f"{path}: line {line} is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None


def _validate_nesting_depth(content: bytes) -> None:
    """Raise ValueError if the YAML in `content` is nested deeper than `MAX_DEPTH`.

    PyYAML crashes on deep nesting before 6.0.5, which Airflow's constraints may exclude.
    """
    depth = 0
    for event in yaml.parse(content, Loader=yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ValueError(f"its nesting depth is past {MAX_DEPTH} levels")


def _convert_node(node: yaml.Node, node_counter: Iterator[int], depth: int) -> Any:
    """Convert `node` to dicts, lists, strings and None, with a limit on alias expansion."""
    if next(node_counter) > MAX_VALUES or depth > MAX_DEPTH:
        raise ValueError(f"it expands past {MAX_VALUES:,} values or {MAX_DEPTH} levels")
    if isinstance(node, yaml.SequenceNode):
        return [_convert_node(child, node_counter, depth + 1) for child in node.value]
    if not isinstance(node, yaml.MappingNode):
        return (
            None if node.value in _NULL_SCALARS and not getattr(node, "style", "") else node.value
        )
    mapping: dict[str, Any] = {}
    for key, child in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"line {line}: put a value that starts with '{{' in quotes")
        if key.value in mapping:
            raise ValueError(f"line {line}: the key {key.value!r} is given twice")
        mapping[key.value] = _convert_node(child, node_counter, depth + 1)
    return mapping


def _format_validation_error(details: ErrorDetails) -> str:
    key = ".".join(str(component) for component in details["loc"] if "[" not in str(component))
    message = details["msg"].removeprefix("Value error, ")
    match details["type"]:
        case "missing":
            message = "this key is required"
        case "literal_error":
            choices = re.findall(r"'([^']+)'", details["ctx"]["expected"])
            suggestion = suggest_choice(str(details["input"]), choices)
            message = f"{details['input']!r} is not valid. {suggestion}"
        case "tuple_type":
            message = "write a list, in square brackets"
        case "model_type" | "dict_type":
            message = "expected keys and their values here"
        case "string_pattern_mismatch" if key == "name":
            message = "use letters, digits, '_', '.' and '-' only"
        case "string_pattern_mismatch":
            message = "this is not an email address"
    return f"{key}: {message}" if key else message
