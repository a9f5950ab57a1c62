"""Settings files: YAML, or Kaldi's `--name=value` lines.

Values stay text, so `007`, `1e3` and `no` mean what the option's own type makes of them.
"""

import re
from typing import Any

from ivtk import limits
from ivtk.errors import IvtkError, blame
from ivtk.io.streams import display_name, open_input

_KALDI_START = re.compile(r"(\s|#[^\n]*\n)*+--\w")
_MOST_LEVELS = 3


def read_settings(name: str) -> dict[str, Any]:
    """Names, with dashes for underscores, mapped to text, lists of text or nested settings."""
    with open_input(name) as stream, blame(display_name(name)):
        data = stream.read(limits.CONFIG_BYTES + 1)
        if len(data) > limits.CONFIG_BYTES:
            raise IvtkError(f"a settings file has at most {limits.CONFIG_BYTES} bytes; check it")
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise IvtkError("this is not UTF-8 text; save the file as UTF-8") from None
        return _parse_kaldi(text) if _KALDI_START.match(text) else _parse_yaml(text)


def _parse_kaldi(text: str) -> dict[str, Any]:
    settings = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line := line.partition("#")[0].strip():
            name, equals, value = line.partition("=")
            if not name.startswith("--"):
                raise IvtkError(f"line {number}: expected --name=value; fix that line")
            settings[name[2:].strip().replace("_", "-")] = value.strip() if equals else "true"
    return settings


def _parse_yaml(text: str) -> dict[str, Any]:
    import yaml

    try:
        # An alias can make a small file expand without bound.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise IvtkError("YAML aliases are not read; write the value out")
        root = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise IvtkError(f"not valid YAML: {cause}; write `name: value` lines") from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise IvtkError("expected `name: value` lines, with a space after the colon")

    def plain(node: yaml.Node, level: int) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if level > _MOST_LEVELS:
            raise IvtkError(f"line {node.start_mark.line + 1} is nested too deeply; flatten it")
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, level + 1) for item in node.value]
        settings = {}
        for key, value in node.value:
            name = str(plain(key, _MOST_LEVELS + 1)).replace("_", "-")
            if name in settings:
                raise IvtkError(f"line {key.start_mark.line + 1}: {name} is set twice; remove one")
            settings[name] = plain(value, level + 1)
        return settings

    return {} if root is None else dict(plain(root, 1))
