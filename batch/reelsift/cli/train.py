"""The `train` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import reelsift
from reelsift.cli.printing import print_columns, printable


def train(
    sources: Annotated[
        list[Path],
        Argument(help="A folder of violent clips and one of others, or a CSV: file,label[,group]."),
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where to write.")],
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Also adjust MobileNetV2's last blocks. Much slower.")
    ] = False,
    weights: Annotated[
        Path | None,
        Option("--weights", metavar="DIR", help="A folder filled by 'reelsift weights'."),
    ] = None,
    device: Annotated[
        str, Option("--device", metavar="DEVICE", help="auto, cpu or cuda.")
    ] = "auto",
) -> None:
    """Teach the 'violence' detector from labelled clips. Pass the model to 'scan --model'."""
    from reelsift.training import run

    trained = reelsift.train(sources, output, fine_tune=fine_tune, weights=weights, device=device)

    def row(name: str, figures: run.Figures, vote: str) -> list[Any]:
        shares = (figures.accuracy, figures.auc, figures.sensitivity, figures.specificity)
        return [name, *(f"{share:.1%}" for share in shares), vote]

    print(f"{trained.clips} clips in {trained.groups} groups, held out in {run.FOLDS} folds:")
    print_columns(
        ["", "accuracy", "AUC", "sensitivity", "specificity", "vote"],
        [
            row("the model", trained.held_out, ""),
            *(row(f"{s} alone", f, f"{trained.votes[s]:.2f}") for s, f in trained.alone.items()),
        ],
    )
    print(f"\nUse it with: --detector violence --model {printable(str(trained.model))}")
