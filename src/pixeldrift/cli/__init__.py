"""The command line. Each command passes its options to the public function of the same name."""

import sys

from pixeldrift.cli.commands import app
from pixeldrift.errors import InputError


def main() -> None:
    try:
        app(prog_name="pixeldrift")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
