"""The `vitalscape` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import vitalscape
from vitalscape.errors import VitalscapeError
from vitalscape.storage import data_dir, located, project_dir
lazy from vitalscape.report.running import runner
lazy from vitalscape.report.running.project import init
lazy from vitalscape.report.tables import write_csv

SOURCE_HELP = "simulated, challenge-2012, or a folder or file of your own"


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.command(options)
    except (VitalscapeError, OSError) as error:
        print(f"vitalscape: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nvitalscape: interrupted. Finished fits and reports are kept.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="vitalscape", description=vitalscape.__doc__)
    parser.add_argument("--version", action="version", version=version("vitalscape"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="run the notebooks and write their HTML reports")
    run.set_defaults(command=_run)
    run.add_argument("notebooks", nargs="*", metavar="NOTEBOOK", help="02, survey or a path (default: all)")
    run.add_argument("--data", metavar="SOURCE", help=f"{SOURCE_HELP} (default: simulated)")
    run.add_argument("--out", type=located, metavar="DIR", help="where the reports go (default: reports)")
    run.add_argument(
        "--effort",
        choices=["quick", "standard", "full"],
        help="how much is searched (default: quick, or standard when --data names real data)",
    )
    run.add_argument("--protocol", choices=["careful", "paper"], help="(default: careful)")
    run.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to work on")
    run.add_argument(
        "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="a notebook parameter"
    )

    init = commands.add_parser("init", help="make an editable copy of the notebooks")
    init.set_defaults(command=_init)
    init.add_argument("folder", type=Path, metavar="DIR")

    predict = commands.add_parser("predict", help="score every stay with a saved risk model")
    predict.set_defaults(command=_predict)
    predict.add_argument("model", metavar="MODEL", help="a file from RiskModel.save")
    predict.add_argument("--data", required=True, metavar="SOURCE", help=SOURCE_HELP)
    predict.add_argument("--out", type=located, metavar="FILE", help="a new CSV file (default: in data/)")
    predict.add_argument(
        "--disagreement",
        action="store_true",
        help="add the columns low and high: four fifths of the model's minima put the risk between them",
    )
    return parser


def _run(options: argparse.Namespace) -> None:
    given = {name: getattr(options, name) for name in runner.COMMON if getattr(options, name) is not None}
    given |= dict(options.p)
    if given.get("data", "simulated") != "simulated":
        given.setdefault("effort", "standard")
    print(f"Open {runner.run(options.notebooks, options.out or project_dir() / 'reports', given)}")


def _init(options: argparse.Namespace) -> None:
    init(options.folder)
    print(f"The notebooks are in {options.folder / 'notebooks'}.")
    print(f"In {options.folder}, run `vitalscape run` for the reports or `jupyter lab` to edit them.")


def _predict(options: argparse.Namespace) -> None:
    if options.out and options.out.exists():
        raise VitalscapeError(f"{options.out} already exists. Remove it, or choose another name.")
    model = vitalscape.RiskModel.load(options.model)
    cohort = vitalscape.load(options.data)
    cohort.check_window(model.hours)
    with warnings.catch_warnings(record=True) as cautions:
        warnings.simplefilter("always", UserWarning)
        risks = model.disagreement(cohort) if options.disagreement else model.predict(cohort).to_frame()
    for caution in cautions:
        print(f"vitalscape: {caution.message}", file=sys.stderr)
    # Two models, or two hospitals' exports, may well have the same name.
    names = Path(options.model).stem, Path(options.data).resolve().stem
    name = "-".join([*names, cohort.fingerprint[:8], model.identity[:6]]) + ".csv"
    out = options.out or data_dir("predictions") / name
    write_csv(risks.reset_index(), out)
    print(f"Scored {risks['risk'].count():,} of {len(risks):,} stays into {out}. For research, not for care.")
