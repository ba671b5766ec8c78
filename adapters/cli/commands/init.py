"""`reactor init`."""

from argparse import ArgumentParser, Namespace
from importlib.resources import files
from pathlib import Path

from adapters.terminal.output import print_json, print_text, say, warn
from reactor.home import Home
from signalstream.errors import BadInput


def configure(parser: ArgumentParser, name: str) -> None:
    parser.epilog = "The file holds the defaults, and never replaces one that exists."
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="default: reactor.toml in the home")
    add("--print", action="store_true", help="print it, and write nothing")
    add("--json", action="store_true", help="print JSON, whole and exact")


def run(arguments: Namespace) -> int:
    text = files("reactor.policy").joinpath("template.toml").read_text(encoding="utf-8")
    if arguments.print:
        print_json({"text": text}) if arguments.json else print_text(text)
        return 0
    home = Home()
    path = (arguments.file or home.policy_file).absolute()
    path = path / home.policy_file.name if path.is_dir() else path
    created = _create(path, text)
    if arguments.json:
        print_json({"file": str(path), "created": created})
    elif created:
        say(f"Wrote {path}. Edit it, then check it with `reactor doctor`.")
    else:
        say(f"{path} exists, and is left as it is. To see the defaults: reactor init --print")
    if created and path == home.policy_file and home.instance():
        warn("The next `reactor up` can apply this file. Compare it with `reactor policy show`.")
    return 0


def _create(path: Path, text: str) -> bool:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = path.open("x", encoding="utf-8")
    except OSError as error:
        if path.is_file():
            return False
        raise BadInput(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that you can write to."
        ) from None
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()  # Half a file would be kept by the next run.
        raise
    return True
