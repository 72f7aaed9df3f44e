"""Looking into YAML as Go programs will: keys in any case, repeated keys and merges all count."""

from collections.abc import Iterable, Iterator

import yaml

from daemon.sources import SourceError


def parse(data: bytes | str, name: str) -> list[yaml.Node]:
    # The slower parser, because deep nesting overflows the stack of the one written in C.
    try:
        return list(yaml.compose_all(data, Loader=yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SourceError(f"{name}:{line}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise SourceError(f"{name} is not UTF-8 text") from error
    except RecursionError:
        raise SourceError(f"{name} is nested too deeply") from None


def texts(nodes: Iterable[yaml.Node], path: str) -> list[str]:
    """Every value at a dotted path of lower-case keys. Lists on the way are looked through."""
    for wanted in path.split("."):
        nodes = [
            value
            for node in _flatten(nodes)
            if isinstance(node, yaml.MappingNode)
            for key, value in node.value
            if _text(key).casefold() == wanted
        ]
    return [text for node in _flatten(nodes) if (text := _text(node))]


def first_text(nodes: Iterable[yaml.Node], path: str) -> str:
    return next(iter(texts(nodes, path)), "")


def _flatten(nodes: Iterable[yaml.Node]) -> Iterator[yaml.Node]:
    """Each node once, however many aliases lead to it."""
    pending, seen = list(nodes), set()
    for node in pending:
        if node in seen:
            continue
        seen.add(node)
        yield node
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            pending += [value for key, value in node.value if key.value == "<<"]


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode) or node.tag.endswith(":null"):
        return ""
    if node.tag.endswith(":binary"):
        return bytes(yaml.SafeLoader("").construct_yaml_binary(node)).decode(errors="replace")
    return str(node.value)
