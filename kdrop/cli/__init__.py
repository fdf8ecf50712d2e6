"""The command line. Each verb parses, calls the library and prints; none imports it up front."""

import os
import sys
import warnings
from typing import Any

import click

import kdrop
from kdrop import backend
from kdrop._base.terminal import discard, remark
from kdrop.cli._compare import compare
from kdrop.cli._evaluate import evaluate
from kdrop.cli._export import export
from kdrop.cli._init import init
from kdrop.cli._plugins import plugins
from kdrop.cli._predict import predict
from kdrop.cli._recipes import recipes
from kdrop.cli._report import report
from kdrop.cli._show import show
from kdrop.cli._train import train
from kdrop.errors import DataWarning, Interrupted, RunError, UsageError, WorkerLost


class _Commands(click.Group):
    """Turns the errors that kdrop explains into a message and an exit status."""

    def invoke(self, context: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", DataWarning)
                warnings.showwarning = lambda message, *_, **__: remark(f"warning: {message}")
                result = super().invoke(context)
                sys.stdout.flush()
                return result
        except (UsageError, RunError) as error:
            remark(f"error: {error}")
            if isinstance(error, WorkerLost):
                os._exit(1)  # An orderly exit would wait for the lost worker, and then abort.
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except Interrupted as stop:
            remark(stop)
            sys.exit(128 + stop.signal_number)
        except KeyboardInterrupt:
            remark("stopped")
            sys.exit(130)
        except BrokenPipeError:  # The work is done, and its reader, such as `head`, has had enough.
            discard(sys.stdout)
        except OSError as error:
            remark(
                f"error: {error.filename or 'cannot write the output'}: {error.strerror or error}"
            )
            discard(sys.stdout)
            sys.exit(1)
        except MemoryError:
            remark("error: out of memory")
            sys.exit(1)


@click.group(
    cls=_Commands,
    commands=[init, show, train, evaluate, predict, export, compare, report, recipes, plugins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(kdrop.__version__, prog_name="kdrop")
def main() -> None:
    """Train and understand dropout nets, as in Hinton et al. (2012).

    \b
    Start with:
      kdrop train quickstart
    """
    backend.prefer_lean_start()
