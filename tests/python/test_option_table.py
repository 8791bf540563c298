"""Holds the type hints and the GRC definitions to the table of options."""

import inspect
import re
import typing
from pathlib import Path

import pytest
import yaml
from gnuradio import pulsecomp as blocks

from pulsecomp import _compress
from pulsecomp._doppler_options import CHAIN_KEYWORDS, ChainOptions
from pulsecomp._options import ARRAY_KEYWORDS, BLOCK_KEYWORDS, DEVICE_KEYWORDS

GRC = Path(__file__).parents[2] / "grc"

KEYWORDS = {
    "compress": ARRAY_KEYWORDS,
    "Compressor": ARRAY_KEYWORDS,
    "range_doppler": ARRAY_KEYWORDS,
    "PulseDoppler": CHAIN_KEYWORDS,
    "cfar": DEVICE_KEYWORDS,
    "matched_filter": BLOCK_KEYWORDS,
    "pulse_compressor": BLOCK_KEYWORDS,
    "pdu_compressor": ARRAY_KEYWORDS,
    "pulse_doppler": CHAIN_KEYWORDS,
}

# The options that each block's dialogue leaves out: the block refuses them, or few need them.
NOT_IN_GRC = {
    "matched_filter": {"gate", "presum"},
    "pulse_compressor": set(),
    "pdu_compressor": {"input_format", "method", "threads", "resident", "on_fault", "deadline"},
    "pulse_doppler": {"output", "presum", "resident", "method", "detect", "t0"},
}


def choices(keyword):
    """The names that the engine lists when it is given one that it does not know."""
    with pytest.raises(ValueError, match="choose from") as error:
        _compress.Settings({keyword: "?"})
    return set(str(error.value).split("choose from ")[1].split(", "))


@pytest.mark.parametrize("name", KEYWORDS)
def test_type_hints_have_the_tables_keywords(name):
    public = getattr(blocks, name)
    hint = inspect.signature(public).parameters["options"].annotation
    assert typing.get_args(hint)[0].__annotations__.keys() == KEYWORDS[name].keys()


def test_type_hints_have_the_engines_choices():
    for keyword, hint in ChainOptions.__annotations__.items():
        if typing.get_origin(hint) is typing.Literal:
            assert set(typing.get_args(hint)) == choices(keyword)


@pytest.mark.parametrize("name", NOT_IN_GRC)
def test_grc_has_the_tables_keywords_and_choices(name):
    definition = yaml.safe_load((GRC / f"pulsecomp_{name}.block.yml").read_bytes())
    passed = set(re.findall(r"(\w+)=(?!=)", definition["templates"]["make"]))
    assert passed == KEYWORDS[name].keys() - NOT_IN_GRC[name]
    for parameter in definition["parameters"]:
        keyword = "input_format" if parameter["id"] == "type" else parameter["id"]
        if KEYWORDS[name].get(keyword) == "name":
            offered = {option.strip("\"'") for option in parameter["options"]}
            assert offered == choices(keyword) - {"cuda:N"}, keyword
