"""The command `keras-rbm`. It lies beside the package so that `--help` need not import Keras."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from keras_rbm_cli import arguments

__all__ = ["main"]

_BAD_INPUT, _UNTRUSTED, _INTERRUPTED = 1, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command with these arguments, by default the process's. Returns its exit code."""
    options = arguments.parsed(argv)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        arguments.check_paths(options)
        return _run(options)
    except KeyboardInterrupt:
        return _failed("Interrupted. No file was changed.", _INTERRUPTED)
    except ModuleNotFoundError as error:
        return _failed(f'{error}. Install keras-rbm with its extra "tables".', _BAD_INPUT)
    except (ValueError, OSError, FloatingPointError) as error:
        return _failed(error, _BAD_INPUT)


def _run(options: Any) -> int:
    from keras_rbm import FitWarning
    from keras_rbm_cli import tables

    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: print(f"Warning: {text}", file=sys.stderr)
        warnings.simplefilter("default", UserWarning)
        if options.strict:
            warnings.simplefilter("error", FitWarning)
        try:
            getattr(tables, options.command)(options)
        except FitWarning as warning:
            return _failed(f"{warning} Nothing was written, because of --strict.", _UNTRUSTED)
    return 0


def _failed(cause: object, code: int) -> int:
    print(f"keras-rbm: {cause}", file=sys.stderr)
    return code
