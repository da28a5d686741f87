"""The ``gxstats`` command. Command modules import nothing heavy until they run."""

import atexit
import gc
import io
import sys
from typing import Any

import click

from gxstats.cli.bridge import bridge
from gxstats.cli.demo import demo
from gxstats.cli.develop import develop, methods
from gxstats.cli.inspect import inspect
from gxstats.cli.options import OrderedGroup
from gxstats.cli.plan import plan
from gxstats.cli.predict import predict
from gxstats.cli.qualify import qualify
from gxstats.cli.relock import relock
from gxstats.cli.size import size
from gxstats.cli.validate import validate
from gxstats.cli.verify import verify
from gxstats.core.errors import InputError
from gxstats.core.progress import show_progress
from gxstats.core.version import __version__


class _InvalidInput(click.ClickException):
    exit_code = 2


class _RootGroup(OrderedGroup):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Imports dominate a short run, and garbage collection would take a fifth of their time.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for labels outside its encoding
        try:
            with show_progress():
                return super().invoke(ctx)
        except InputError as error:
            raise _InvalidInput(str(error)) from error


@click.group(
    cls=_RootGroup,
    commands=[
        demo,
        inspect,
        methods,
        develop,
        predict,
        size,
        plan,
        validate,
        verify,
        bridge,
        relock,
        qualify,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="gxstats")
def main() -> None:
    """Develop and validate gene-expression classifiers and diagnostic tests."""
