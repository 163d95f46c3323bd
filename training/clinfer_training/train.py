"""Runs one recipe and writes its model folder."""

from pathlib import Path

import torch

from clinfer.card import Card
from clinfer.errors import SetupError
from clinfer.parallel import usable_cores
from clinfer_training.export import assemble, check_destination, write_model
from clinfer_training.recipe import Run, get_training

QUICK_CAUTION = "Trained with --quick, to try the pipeline. Do not use its answers."


def train(task: str, recipe: str, run: Run, out: Path, replace: bool = False) -> Path:
    recipes = get_training(task).recipes
    if recipe not in recipes:
        raise SetupError(f"{task} has no recipe {recipe!r}. It has: {', '.join(recipes)}.")
    check_destination(out / task / recipe, replace)
    torch.set_num_threads(usable_cores())
    torch.manual_seed(run.seed)
    card, files = assemble(task, recipe, run.seed, recipes[recipe](run))
    if run.quick:
        card = card.model_copy(update={"cautions": [QUICK_CAUTION, *card.cautions]})
    folder = write_model(out, card, files)
    print(_summary(card), f"Wrote {folder}", sep="\n")
    return folder


def _summary(card: Card) -> str:
    lines = [f"{card.task}/{card.name} on {card.measured.people:,} held-out people or groups:"]
    for name, figure in card.measured.figures.items():
        baseline = f"  baseline {card.baseline[name]:.3f}" if name in card.baseline else ""
        lines.append(f"  {name:18} {figure}{baseline}")
    return "\n".join(lines)
