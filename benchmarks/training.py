"""What `rpekit train` gives in five minutes: from scratch on RPE, and fine-tuned on other cell sheets."""

from pathlib import Path

import sets

import rpekit

if __name__ == "__main__":
    parser = sets.parser(__doc__)
    parser.add_argument(
        "trials", nargs="*", default=["0", "1", "2", *sets.MOSAICS], help="seeds, or mosaic sets"
    )
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--out", type=Path, default=Path("build/trials"))
    arguments = parser.parse_args()
    data = arguments.data
    sets.print_head("Trained on", "Steps", "Scored on", "F1, shipped", "F1, trained")
    for trial in arguments.trials:
        if trial.isdigit():
            images, scored, settings = (
                "rpe/emory-age/train.csv",
                list(sets.RPE),
                {"start": "scratch", "seed": int(trial)},
            )
        else:
            images, scored, settings = sets.FOLDERS[trial], [trial], {}
        try:
            trained = rpekit.train(
                data / images, arguments.out / trial, minutes=arguments.minutes, **settings
            )
        except rpekit.RpekitError as refusal:
            sets.print_row(trial, "refused", refusal, "", "")
            continue
        for name in scored:
            sets.print_row(
                trial,
                trained.steps,
                name,
                sets.score(data, name).f1,
                sets.score(data, name, trained.folder).f1,
            )
