"""The command line has the options and the defaults of the Python functions."""

import dataclasses
import inspect

import pytest

import gxstats as gx
from gxstats.cli.main import main
from gxstats.commands.input_tables import READING_OPTIONS, InputTables
from gxstats.study.development.config import DevelopmentConfig

CONFIG_DEFAULTS = {field.name: field.default for field in dataclasses.fields(DevelopmentConfig)}


def get_keyword_defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def get_option_defaults(command):
    """The value of each parameter when no argument is passed; None if it is unset."""
    values = command.make_context(command.name, [], resilient_parsing=True).params
    return {name: None if value == () else value for name, value in values.items()}


def test_the_development_config_has_the_keywords_of_develop():
    assert get_keyword_defaults(gx.develop) == CONFIG_DEFAULTS


def test_every_field_of_the_development_config_is_an_option_with_the_same_default():
    defaults = get_option_defaults(main.commands["develop"])
    defaults["method"] = defaults["methods"]
    defaults["learning_curve"] = not defaults["no_learning_curve"]
    defaults["characteristics"] = defaults["samples"]
    assert {name: defaults[name] for name in CONFIG_DEFAULTS} == CONFIG_DEFAULTS


def test_the_reading_options_are_the_keywords_of_the_reader():
    assert set(READING_OPTIONS) == set(get_keyword_defaults(InputTables.read))


@pytest.mark.parametrize("name", main.commands["size"].commands)
def test_size_options_have_the_defaults_of_their_function(name):
    function_name = name.replace("-", "_")
    function = getattr(gx, function_name if name == "learning-curve" else f"size_{function_name}")
    expected = get_keyword_defaults(function)
    defaults = get_option_defaults(main.commands["size"].commands[name])
    defaults = {key: v for key, v in defaults.items() if key in expected and v is not None}
    assert defaults
    assert defaults == {key: expected[key] for key in defaults}
